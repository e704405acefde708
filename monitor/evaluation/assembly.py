"""Assemble a period's result from its measurement, its baseline and the checks."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from monitor.checks.baseline import review_baseline
from monitor.checks.comparisons import (
    compare_approval_rates,
    compare_concentration,
    compare_distributions,
    compare_grades,
    compare_metrics,
    compare_segments,
)
from monitor.checks.context import DEFAULT_EVENT_PHRASE, CheckContext
from monitor.checks.data_outcomes import has_only_events
from monitor.checks.performance import can_confirm_health
from monitor.checks.policy import Policy
from monitor.checks.runner import format_alerts, list_assessed_keys, sort_alerts
from monitor.config import ModelConfig
from monitor.core.limits import COMPLETE_COVERAGE
from monitor.diagnosis.advice import diagnose_period
from monitor.evaluation.headline import format_headline
from monitor.evaluation.redaction import redact_measurements
from monitor.evaluation.refitting import refit_estimates
from monitor.evaluation.undersampling import run_corrected_checks
from monitor.metrics.profit import compute_profit_curve
from monitor.schemas.measurement import BaselineProfile, Histogram, Measurement, Sketch
from monitor.schemas.report import TrendPoint
from monitor.schemas.result import Alert, Note, OutcomeState, ResultDocument, get_worst_status
from monitor.schemas.sample import MetricEstimate, RowCounts
from monitor.version import VERSION

_NO_OUTCOMES: dict[str, Any] = dict.fromkeys(("events", "observed", "jeffreys_p", "low", "high", "error"))


def evaluate_period(
    name: str,
    period: str,
    measurement: Measurement,
    baseline: BaselineProfile,
    model: ModelConfig,
    *,
    window_closed: bool | None = None,
    is_period_open: bool = False,
    earlier: Sequence[TrendPoint] = (),
    earlier_sketches: Mapping[str, Sketch] | None = None,
    problems: Sequence[Alert] = (),
    skipped_checks: Collection[str] = (),
) -> ResultDocument:
    """Run the checks and the diagnosis on one period.

    Parameters
    ----------
    name, period
        The names of the model and of the period.
    window_closed
        True once no more outcomes are expected; None where only their coverage can tell.
    is_period_open
        True while today is within the period, so that more rows are expected.
    earlier, earlier_sketches
        The preceding periods, oldest first. `earlier_sketches` is None for a standalone comparison, in which the
        period may be the test sample itself.
    problems
        The red alerts about the period's rejected files.
    skipped_checks
        The names and categories of the checks that are not to run.
    """
    measurement, baseline = redact_measurements(measurement, baseline, model)
    outcomes = _classify_outcomes(measurement.row_counts, window_closed)
    is_incomplete = outcomes == "partial" or 0 < measurement.row_counts.coverage < COMPLETE_COVERAGE
    if is_incomplete and has_only_events(measurement.sample):
        measurement = _remove_outcome_metrics(measurement)
    context = run_corrected_checks(
        CheckContext(
            measurement,
            baseline,
            Policy.from_model(model),
            outcomes,
            period_name=period,
            window_closed=bool(window_closed),
            is_period_open=is_period_open,
            earlier=earlier,
            earlier_sketches=earlier_sketches or {},
            frequency=model.frequency,
            outcome_window=model.outcome_window,
            has_rejected_file=bool(problems),
            is_new_delivery=earlier_sketches is not None,
            event_phrase=model.event_name or DEFAULT_EVENT_PHRASE,
            skipped_checks=skipped_checks,
            has_campaign=model.campaign is not None,
            has_treated_column=model.treated is not None,
        )
    )
    changes, drift = compare_metrics(context), compare_distributions(context)
    alert_findings = sort_alerts(context.alerts, list(drift.features))
    alerts = format_alerts(alert_findings, problems)
    is_conclusive = context.evidence == "usable" and context.can_assess_performance and can_confirm_health(context)
    status = get_worst_status(["green" if is_conclusive else "pending", *(alert.level for alert in alerts)])
    samples = {"train": baseline.train, "validation": baseline.validation, "test": baseline.test.sample}
    campaign = model.campaign if context.can_assess_performance else None
    return ResultDocument(
        model=name,
        period=period,
        task=context.task.name,
        status=status,
        outcomes=outcomes,
        evidence=context.evidence,
        headline=format_headline(context, status, alerts, changes),
        alerts=alerts,
        notes=_list_notes(context),
        assessed=list_assessed_keys(context),
        changes=changes,
        diagnosis=diagnose_period(context, alert_findings, changes, drift),
        samples={**{role: sample for role, sample in samples.items() if sample}, "period": measurement.sample},
        drift=drift,
        estimates=refit_estimates(context),
        flagged=measurement.flagged,
        calibration=measurement.calibration,
        observed_to_expected=context.observed_to_expected,
        calibration_shift=context.calibration_shift,
        segments=compare_segments(context),
        challengers=measurement.challengers,
        profit=compute_profit_curve(measurement, baseline.test.sample, campaign, model.depth) if campaign else None,
        approval_rate=compare_approval_rates(context),
        grades=compare_grades(context),
        grade_concentration=compare_concentration(context),
        probability=measurement.probability,
        treatment_effects=measurement.treatment_effects,
        model_version=measurement.model_version,
        data=measurement.row_counts,
        baseline=review_baseline(context),
        settings=model.get_result_settings(),
        version=VERSION,
    )


def _list_notes(context: CheckContext) -> tuple[Note, ...]:
    notes = tuple(finding.to_note() for finding in context.findings if finding.is_note and finding.level)
    if (period := context.period).has_own_baseline:
        return notes
    message = (
        f"the test sample has no rows of model version {period.model_version}, so its performance is compared with "
        f"that of version {period.baseline_model_version}. Score drift, calibration against the baseline, the cut-off "
        "and the estimates could not be judged"
    )
    return Note("model_version", message, period.model_version), *notes


def _classify_outcomes(row_counts: RowCounts, window_closed: bool | None) -> OutcomeState:
    if not row_counts.labelled:
        return "pending"
    is_complete = row_counts.coverage >= COMPLETE_COVERAGE if window_closed is None else window_closed
    return "complete" if is_complete else "partial"


def _remove_outcome_metrics(measurement: Measurement) -> Measurement:
    """Remove what depends on outcomes. In an incomplete list of events, the labelled rows give no event rate."""

    def remove_labels(histogram: Histogram) -> Histogram:
        zeros = (0.0,) * len(histogram.rows)
        return replace(histogram, labelled=zeros, observed=zeros)

    unknown = dict.fromkeys(measurement.sample.metrics, MetricEstimate(None, reason="only events are known so far"))
    return replace(
        measurement,
        sample=replace(measurement.sample, metrics=unknown, confusion=None),
        calibration=None,
        grades=tuple(replace(grade, **_NO_OUTCOMES) for grade in measurement.grades),
        probability=None,
        treatment_effects=(),
        score=remove_labels(measurement.score),
        features={name: remove_labels(histogram) for name, histogram in measurement.features.items()},
    )
