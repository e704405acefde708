"""The check that the event rate rises from each score band to the next."""

from collections.abc import Iterator

import numpy as np

from monitor.checks.base import FAMILY_ALPHA, CheckResult, CheckThresholds, Message
from monitor.checks.context import CheckContext
from monitor.checks.registry import register_check
from monitor.core import limits
from monitor.core.formatting import format_percent
from monitor.core.summary import FloatArray
from monitor.metrics.drift import compare_rates
from monitor.metrics.uncertainty import compute_critical_z
from monitor.schemas.measurement import Histogram


def _format_reversal(labels: tuple[str, str], rates: tuple[float, float], event_phrase: str) -> Message:
    return Message(
        f"score bands are out of order: {format_percent(rates[0])} {event_phrase} at scores {labels[0]}, "
        f"but only {format_percent(rates[1])} at {labels[1]}",
        "See the decile table, and check for a rule or campaign that acts on one band.",
    )


@register_check("rank_order", "subgroup", CheckThresholds(amber=0.10), {"reversal": _format_reversal}, tasks=["binary"])
def check_rank_order(context: CheckContext, thresholds: CheckThresholds) -> Iterator[CheckResult]:
    """Find the most significant reversal between adjacent bands that were in order at the baseline."""
    if not context.can_assess_ranking:
        return
    spec, period, baseline = context.baseline.spec, context.period.score, context.baseline.test.score
    is_comparable = (np.array(period.variance) > 0) & (np.array(baseline.variance) > 0)
    is_comparable &= np.array(period.count_labelled_rows()) >= limits.MIN_DISCLOSED_ROWS
    bands = np.flatnonzero(is_comparable)[:: spec.options.sign]  # by increasing risk
    if len(bands) < 2:
        return
    rates, baseline_rates = _compute_event_rates(period)[bands], _compute_event_rates(baseline)[bands]
    labelled, expected, variance = np.array([period.labelled, period.expected, period.variance])[:, bands]
    # The variance assumes the baseline's event rates, so its factor (1 - p) is removed again.
    exposures = labelled * expected / variance * (1 - expected / labelled)
    event_counts = rates * exposures
    z = compare_rates((event_counts[:-1], exposures[:-1]), (event_counts[1:], exposures[1:]))
    z = z / np.sqrt((1 - (rates[:-1] + rates[1:]) / 2).clip(0.05)) * (baseline_rates[:-1] <= baseline_rates[1:])
    index = int(z.argmax())
    effect_size = 1 - rates[index + 1] / rates[index] if z[index] > 0 else None
    status = thresholds.classify_effect(effect_size, z[index] > compute_critical_z(FAMILY_ALPHA / len(z)))
    labels = tuple(spec.score.labels[band] for band in bands[index : index + 2])
    values = {"labels": labels, "rates": tuple(rates[index : index + 2]), "event_phrase": context.event_phrase}
    yield CheckResult(status, "reversal", values)


def _compute_event_rates(histogram: Histogram) -> FloatArray:
    return np.asarray(np.divide(histogram.observed, np.maximum(histogram.labelled, 1e-300)))
