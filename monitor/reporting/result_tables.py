"""The export tables that any result can have. Their names and columns are a public format."""

from collections.abc import Iterator

from monitor.core import periods
from monitor.core.serialization import to_json
from monitor.reporting.export_tables import DECILE_COLUMNS, ESTIMATE_COLUMNS, Row, register_table
from monitor.schemas.result import ColumnDrift, MetricComparison, ResultDocument
from monitor.schemas.sample import ConfusionMatrix, MetricEstimate


def _get_estimate_values(estimate: MetricEstimate) -> Row:
    return {"value": estimate.value, "low": estimate.low, "high": estimate.high}


def _get_comparison_values(comparison: MetricComparison) -> Row:
    return {"baseline": comparison.baseline, "change": comparison.change}


def _list_column_drifts(result: ResultDocument) -> list[tuple[str, str, ColumnDrift]]:
    """Return the kind, name and drift of the score and of each feature."""
    features = (("feature", name, drift) for name, drift in result.drift.features.items())
    return [("score", "score", result.drift.score), *features]


@register_table(
    "summary",
    start="date", status="text", outcomes="text", headline="text", action="text", recommendation="text",
    baseline_version="integer", rows_read="integer", rows_used="integer", labelled="integer", events="integer",
    repeated_ids="integer", unmatched_outcomes="integer", flagged="share", version="text", revision="integer",
    model_version="text", approval_rate="share", grade_concentration="decimal",
)  # fmt: skip
def _build_summary_rows(result: ResultDocument) -> Iterator[Row]:
    yield {
        "start": periods.get_start_date(result.period),
        "status": result.status,
        "outcomes": result.outcomes,
        "headline": result.headline,
        "action": result.diagnosis.action,
        "recommendation": result.diagnosis.recommendation,
        "baseline_version": result.baseline.version,
        "rows_read": result.data.rows_read,
        "rows_used": result.data.rows_used,
        "labelled": result.data.labelled,
        "events": result.samples["period"].events if result.data.labelled else None,
        "repeated_ids": result.data.repeated_ids,
        "unmatched_outcomes": result.data.unmatched_outcomes,
        "flagged": result.flagged,
        "version": result.version,
        "revision": result.revision,
        "model_version": result.model_version,
        "approval_rate": result.approval_rate and result.approval_rate.value,
        "grade_concentration": result.grade_concentration and result.grade_concentration.value,
    }


@register_table("alerts", level="text", check="text", subject="text", message="text", advice="text", horizon="text")
def _build_alert_rows(result: ResultDocument) -> Iterator[Row]:
    yield from map(vars, result.alerts)


@register_table(
    "metrics",
    sample="text", metric="text", **ESTIMATE_COLUMNS, baseline="decimal", change="share", reading="text",
    reason="text",
)  # fmt: skip
def _build_metric_rows(result: ResultDocument) -> Iterator[Row]:
    estimates_by_role = {role: sample.metrics for role, sample in result.samples.items()}
    for role, estimates in (estimates_by_role | {"estimate": result.estimates}).items():
        for metric, estimate in estimates.items():
            row = {"sample": role, "metric": metric, **_get_estimate_values(estimate), "reason": estimate.reason}
            if role == "period" and (comparison := result.changes.get(metric)):
                row |= {**_get_comparison_values(comparison), "reading": comparison.reading}
            yield row


@register_table("deciles", sample="text", **DECILE_COLUMNS)
def _build_decile_rows(result: ResultDocument) -> Iterator[Row]:
    for role, sample in result.samples.items():
        yield from ({"sample": role, **vars(decile)} for decile in sample.deciles)


@register_table(
    "drift",
    kind="text", name="text", psi="decimal", reading="text", importance="share", missing="share",
    baseline_missing="share", information_value="decimal", baseline_information_value="decimal",
    new_rows="integer", reason="text",
)  # fmt: skip
def _build_drift_rows(result: ResultDocument) -> Iterator[Row]:
    for kind, name, drift in _list_column_drifts(result):
        yield {
            "kind": kind,
            "name": name,
            "psi": drift.psi,
            "reading": drift.reading,
            "importance": drift.importance,
            "missing": drift.missing,
            "baseline_missing": drift.baseline_missing,
            "information_value": drift.information_value,
            "baseline_information_value": drift.baseline_information_value,
            "new_rows": drift.new_rows,
            "reason": drift.reason,
        }


@register_table(
    "bins",
    kind="text", name="text", bin="integer", label="text", share="share", baseline_share="share",
    rate="decimal", baseline_rate="decimal",
)  # fmt: skip
def _build_bin_rows(result: ResultDocument) -> Iterator[Row]:
    for kind, name, drift in _list_column_drifts(result):
        for bin_number, bin_share in enumerate(drift.bins, 1):
            yield {
                "kind": kind,
                "name": name,
                "bin": bin_number,
                "label": bin_share.label,
                "share": bin_share.share,
                "baseline_share": bin_share.baseline_share,
                "rate": bin_share.rate,
                "baseline_rate": bin_share.baseline_rate,
            }


@register_table("causes", kind="text", name="text", evidence="text")
def _build_cause_rows(result: ResultDocument) -> Iterator[Row]:
    for cause in result.diagnosis.causes:
        yield {"kind": cause.kind, "name": cause.name, "evidence": cause.evidence}


@register_table("splits", metric="text", population="decimal", relationship="decimal")
def _build_decomposition_rows(result: ResultDocument) -> Iterator[Row]:
    for split in result.diagnosis.splits:
        yield {"metric": split.metric, "population": split.population, "relationship": split.relationship}


@register_table(
    "segments",
    column="text", segment="text", rows="integer", events="integer", small="flag", reading="text",
    metric="text", value="decimal", baseline="decimal", change="share",
)  # fmt: skip
def _build_segment_rows(result: ResultDocument) -> Iterator[Row]:
    for segment in result.segments:
        row = {
            "column": segment.column,
            "segment": segment.value,
            "rows": segment.rows,
            "events": segment.events,
            "small": segment.small,
            "reading": segment.reading,
        }
        yield row | {"metric": "score_psi", "value": segment.psi}
        for metric, comparison in segment.changes.items():
            yield row | {"metric": metric, "value": comparison.value, **_get_comparison_values(comparison)}


@register_table(
    "confusion",
    sample="text", cutoff="decimal", true_positives="count", false_positives="count", false_negatives="count",
    true_negatives="count",
)  # fmt: skip
def _build_confusion_rows(result: ResultDocument) -> Iterator[Row]:
    for role, sample in result.samples.items():
        if isinstance(matrix := sample.confusion, ConfusionMatrix):
            yield {
                "sample": role,
                "cutoff": matrix.cutoff,
                "true_positives": matrix.true_positives,
                "false_positives": matrix.false_positives,
                "false_negatives": matrix.false_negatives,
                "true_negatives": matrix.true_negatives,
            }


@register_table(
    "calibration",
    sample="text", label="text", rows="count", events="count", predicted="share", observed="share", low="share",
    high="share", jeffreys_p="decimal", hosmer_lemeshow_p="decimal",
)  # fmt: skip
def _build_calibration_rows(result: ResultDocument) -> Iterator[Row]:
    for role, calibration in (("test", result.baseline.calibration), ("period", result.calibration)):
        if calibration:
            for band in calibration.bands:
                yield {
                    "sample": role,
                    "label": band.label,
                    "rows": band.rows,
                    "events": band.events,
                    "predicted": band.predicted,
                    "observed": band.observed.value,
                    "low": band.observed.low,
                    "high": band.observed.high,
                    "jeffreys_p": band.jeffreys_p,
                    "hosmer_lemeshow_p": calibration.hosmer_lemeshow_p,
                }


@register_table(
    "challengers",
    challenger="text", metric="text", **ESTIMATE_COLUMNS, champion="decimal", p_value="decimal", advice="text",
)  # fmt: skip
def _build_challenger_rows(result: ResultDocument) -> Iterator[Row]:
    for name, challenger in result.challengers.items():
        for metric, estimate in challenger.sample.metrics.items():
            yield {
                "challenger": name,
                "metric": metric,
                **_get_estimate_values(estimate),
                "champion": challenger.champion.get_value(metric),
                "p_value": challenger.p_value,
                "advice": challenger.advice,
            }


@register_table("profit", depth="share", profit="amount", baseline_profit="amount")
def _build_profit_rows(result: ResultDocument) -> Iterator[Row]:
    if curve := result.profit:
        for depth, profit, baseline_profit in zip(curve.depths, curve.profits, curve.baseline_profits, strict=True):
            yield {"depth": depth, "profit": profit, "baseline_profit": baseline_profit}


@register_table("folds", fold="text", metric="text", **ESTIMATE_COLUMNS)
def _build_fold_rows(result: ResultDocument) -> Iterator[Row]:
    for fold, estimates in result.baseline.folds.items():
        for metric, estimate in estimates.items():
            yield {"fold": fold, "metric": metric, **_get_estimate_values(estimate)}


@register_table("baseline_findings", kind="text", message="text")
def _build_baseline_finding_rows(result: ResultDocument) -> Iterator[Row]:
    for finding in result.baseline.findings:
        yield {"kind": finding.kind, "message": finding.message}


@register_table("set_aside", reason="text", rows="integer")
def _build_exclusion_rows(result: ResultDocument) -> Iterator[Row]:
    for reason, row_count in result.data.set_aside.items():
        yield {"reason": reason, "rows": row_count}


@register_table("files", role="text", name="text", rows="integer", sha256="text")
def _build_file_rows(result: ResultDocument) -> Iterator[Row]:
    for file in (*result.baseline.files, *result.data.files):
        yield {"role": file.role, "name": file.name, "rows": file.rows, "sha256": file.sha256}


@register_table("settings", setting="text", value="text")
def _build_setting_rows(result: ResultDocument) -> Iterator[Row]:
    for setting, value in result.settings.items():
        yield {"setting": setting, "value": value if isinstance(value, str) else to_json(value)}
