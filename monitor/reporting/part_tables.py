"""The export tables of a result's horizons, windows, model versions, grades, campaign effect and classes."""

from collections.abc import Iterator, Mapping

from monitor.reporting.export_tables import DECILE_COLUMNS, ESTIMATE_COLUMNS, Columns, Row, register_table
from monitor.reporting.parts import list_outcomes
from monitor.reporting.sections import EVENT_RATE
from monitor.schemas.result import MetricComparison, ResultDocument, WindowResult
from monitor.schemas.sample import ClassConfusion, SampleMetrics

_COMPARISON_COLUMNS: Columns = {
    "labelled": "integer", "metric": "text", **ESTIMATE_COLUMNS, "baseline": "decimal", "change": "share",
}  # fmt: skip


def _build_comparison_rows(
    sample: SampleMetrics, changes: Mapping[str, MetricComparison], **keys: object
) -> Iterator[Row]:
    for metric, comparison in changes.items():
        yield {
            **keys,
            "labelled": sample.labelled,
            "metric": metric,
            **vars(comparison),
            **vars(sample.metrics[metric]),
        }


def _list_windows(result: ResultDocument) -> Iterator[tuple[Row, WindowResult]]:
    """Yield the key columns and the result of each window, for the model's own outcome and for each horizon."""
    for name, window in result.windows.items():
        for horizon, each in ((None, window), *window.horizons.items()):
            yield {"window": name, "label": each.label, "horizon": horizon}, each


@register_table("horizons", horizon="text", status="text", outcomes="text", **_COMPARISON_COLUMNS, reading="text")
def _build_horizon_rows(result: ResultDocument) -> Iterator[Row]:
    for name, each in result.horizons.items():
        keys = {"horizon": name, "status": each.status, "outcomes": each.outcomes}
        yield from _build_comparison_rows(each.samples["period"], each.changes, **keys)


@register_table("horizon_deciles", horizon="text", sample="text", **DECILE_COLUMNS)
def _build_horizon_decile_rows(result: ResultDocument) -> Iterator[Row]:
    for name, each in result.horizons.items():
        for role, sample in each.samples.items():
            yield from ({"horizon": name, "sample": role, **vars(decile)} for decile in sample.deciles)


@register_table(
    "vintages",
    horizon="text", outcome="text", months_on_book="decimal", outcomes="text", event_rate="share", baseline="share",
)  # fmt: skip
def _build_vintage_rows(result: ResultDocument) -> Iterator[Row]:
    for outcome in list_outcomes(result) if result.horizons else ():
        each = result if outcome.horizon is None else result.horizons[outcome.horizon]
        if rate := each.changes.get(EVENT_RATE):
            keys = {"horizon": outcome.horizon, "outcome": outcome.column, "months_on_book": outcome.months_on_book}
            yield keys | {"outcomes": each.outcomes, "event_rate": rate.value, "baseline": rate.baseline}


@register_table(
    "windows",
    window="text", label="text", horizon="text", period_count="integer", is_complete="flag", outcomes="text",
    **_COMPARISON_COLUMNS,
)  # fmt: skip
def _build_window_rows(result: ResultDocument) -> Iterator[Row]:
    for keys, window in _list_windows(result):
        state = {"period_count": len(window.periods), "is_complete": window.is_complete, "outcomes": window.outcomes}
        yield from _build_comparison_rows(window.sample, window.changes, **keys, **state)


@register_table("window_deciles", window="text", label="text", horizon="text", **DECILE_COLUMNS)
def _build_window_decile_rows(result: ResultDocument) -> Iterator[Row]:
    for keys, window in _list_windows(result):
        yield from (keys | vars(decile) for decile in window.sample.deciles)


@register_table(
    "model_versions",
    model_version="text", baseline_model_version="text", rows="integer", **_COMPARISON_COLUMNS, reading="text",
)  # fmt: skip
def _build_version_rows(result: ResultDocument) -> Iterator[Row]:
    for each in (result, *result.other_versions.values()) if result.model_version else ():
        keys = {"model_version": each.model_version, "baseline_model_version": each.baseline.model_version}
        yield from _build_comparison_rows(
            each.samples["period"], each.changes, rows=each.samples["period"].rows, **keys
        )


@register_table(
    "grades",
    grade="text", rows="integer", share="share", baseline_share="share", labelled="integer", events="integer",
    predicted="share", observed="share", low="share", high="share", baseline_observed="share", jeffreys_p="decimal",
)  # fmt: skip
def _build_grade_rows(result: ResultDocument) -> Iterator[Row]:
    yield from map(vars, result.grades)


@register_table("grade_migration", previous_period="text", previous_grade="text", grade="text", customers="integer")
def _build_migration_rows(result: ResultDocument) -> Iterator[Row]:
    if migration := result.grade_migration:
        for previous_grade, counts in zip(migration.labels, migration.matrix, strict=True):
            for grade, count in zip(migration.labels, counts, strict=True):
                keys = {"previous_period": migration.previous_period, "previous_grade": previous_grade, "grade": grade}
                yield keys | {"customers": count}


@register_table(
    "treatment_effects",
    decile="integer", treated_rows="integer", control_rows="integer", treated="decimal", control="decimal",
    effect="decimal", low="decimal", high="decimal",
)  # fmt: skip
def _build_treatment_rows(result: ResultDocument) -> Iterator[Row]:
    for each in result.treatment_effects:
        yield vars(each) | {"effect": each.effect.value, "low": each.effect.low, "high": each.effect.high}


@register_table("classes", sample="text", label="text", events="integer", metric="text", **ESTIMATE_COLUMNS)
def _build_class_rows(result: ResultDocument) -> Iterator[Row]:
    for role, sample in result.samples.items():
        for label, each in sample.classes.items():
            keys = {"sample": role, "label": label, "events": each.events}
            yield from (keys | {"metric": metric, **vars(estimate)} for metric, estimate in each.metrics.items())


@register_table("class_deciles", sample="text", label="text", **DECILE_COLUMNS)
def _build_class_decile_rows(result: ResultDocument) -> Iterator[Row]:
    for role, sample in result.samples.items():
        for label, each in sample.classes.items():
            yield from ({"sample": role, "label": label, **vars(decile)} for decile in each.deciles)


@register_table("class_confusion", sample="text", actual="text", predicted="text", rows="count")
def _build_class_confusion_rows(result: ResultDocument) -> Iterator[Row]:
    for role, sample in result.samples.items():
        if isinstance(confusion := sample.confusion, ClassConfusion):
            for actual, counts in zip(confusion.labels, confusion.matrix, strict=True):
                for predicted, count in zip(confusion.labels, counts, strict=True):
                    yield {"sample": role, "actual": actual, "predicted": predicted, "rows": count}
