"""The expected profit of a retention campaign, under the period's ranking and under the baseline's."""

import math

import numpy as np

from monitor.config import CampaignConfig
from monitor.core.summary import FloatArray
from monitor.metrics.discrimination import TOP_DECILE
from monitor.metrics.uncertainty import build_normal_interval
from monitor.schemas.measurement import Measurement
from monitor.schemas.result import ProfitCurve
from monitor.schemas.sample import Curves, SampleMetrics


def compute_profit_curve(
    period: Measurement, baseline: SampleMetrics, campaign: CampaignConfig, depth: float | None
) -> ProfitCurve | None:
    """Compute the campaign's profit at each depth.

    A contacted event accepts the offer with probability `campaign.acceptance`. A contacted non-event always does.

    Parameters
    ----------
    period : Measurement
    baseline : SampleMetrics
        Its ROC curve is applied to the period's size and event rate, so that only the ranking differs.
    campaign : CampaignConfig
    depth : float or None
        The share of customers that the campaign contacts; None for the top decile.

    Returns
    -------
    ProfitCurve or None
        None unless both samples contain both classes.
    """
    curves, event_rate = period.sample.curves, period.sample.get_value("event_rate")
    if curves is None or event_rate is None or baseline.curves is None:
        return None
    lift_name, depth = ("lift_at_depth", depth) if depth else ("top_decile_lift", TOP_DECILE)
    event_gain = campaign.acceptance * (campaign.value - campaign.offer_cost) - campaign.contact_cost
    non_event_cost = campaign.offer_cost + campaign.contact_cost
    customer_count = sum((period.eligible_score or period.score).weight)
    depths, tpr, _ = _build_gains_curve(period.sample, curves, lift_name, depth)

    def compute_profits(capture_rates: FloatArray) -> FloatArray:
        events = capture_rates * event_rate
        return np.asarray(customer_count * (events * event_gain - (depths - events) * non_event_cost))

    _, baseline_tpr, baseline_fpr = _build_gains_curve(baseline, baseline.curves, lift_name, depth)
    baseline_depths = event_rate * baseline_tpr + (1 - event_rate) * baseline_fpr
    profits, baseline_profits = compute_profits(tpr), compute_profits(np.interp(depths, baseline_depths, baseline_tpr))
    profit, baseline_profit = (float(np.interp(depth, depths, curve)) for curve in (profits, baseline_profits))
    lift_errors = (
        sample.metrics[lift_name].error for sample in (period.sample, baseline) if lift_name in sample.metrics
    )
    loss_error = math.hypot(*lift_errors) * depth * customer_count * event_rate * (event_gain + non_event_cost)
    best_index = int(profits.argmax())
    return ProfitCurve(
        depth=depth,
        profit=profit,
        baseline_profit=baseline_profit,
        lost=build_normal_interval(baseline_profit - profit, loss_error**2),
        best_depth=float(depths[best_index]),
        best_profit=float(profits[best_index]),
        depths=tuple(depths.tolist()),
        profits=tuple(profits.tolist()),
        baseline_profits=tuple(baseline_profits.tolist()),
    )


def _build_gains_curve(
    sample: SampleMetrics, curves: Curves, lift_name: str, depth: float
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the depths, including 0 and `depth`, with their true positive rates and false positive rates."""
    rates_by_depth = {0.0: (0.0, 0.0)}
    rates_by_depth.update(zip(curves.depth, zip(curves.events, curves.non_events, strict=True), strict=True))
    lift, event_rate = sample.get_value(lift_name), sample.get_value("event_rate")
    if lift is not None and event_rate is not None:
        rates_by_depth[depth] = (lift * depth, depth * (1 - lift * event_rate) / (1 - event_rate))
    depths, tpr, fpr = np.array([(share, *rates) for share, rates in sorted(rates_by_depth.items())]).T
    return depths, tpr, fpr
