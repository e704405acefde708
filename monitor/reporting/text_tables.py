"""Formats metrics and deciles as text, for the report, the terminal and the notebook."""

from monitor.core import formatting
from monitor.metrics import METRICS
from monitor.schemas.sample import ClassConfusion, Decile, MetricEstimate, RegressionDecile, SampleMetrics

# The header, followed by the rows.
TextTable = list[tuple[str, ...]]

_CLASS_TABLE_METRICS = ("precision", "recall", "f1", "ks", "top_decile_lift", "gini")


def format_interval(metric: str, estimate: MetricEstimate) -> str:
    """Format the confidence interval of `estimate`, or return the reason that it has no value."""
    format_value = METRICS[metric].format_value
    return estimate.reason or f"{format_value(estimate.low)} to {format_value(estimate.high)}"


def build_sample_tables(sample: SampleMetrics) -> list[TextTable]:
    """Return the table of metrics, followed by those of any classes and deciles."""
    metric_table: TextTable = [("Metric", "Value", "95% confidence interval")]
    for name, estimate in sample.metrics.items():
        label = formatting.capitalize_first(METRICS[name].label)
        metric_table.append((label, METRICS[name].format_value(estimate.value), format_interval(name, estimate)))
    tables = [metric_table, *_build_class_tables(sample)]
    for label, each in {"": sample, **sample.classes}.items():
        if rows := [_format_decile(decile) for decile in each.deciles]:
            first_heading, *headings = rows[0]
            header = (f"{first_heading} of {label}" if label else first_heading, *headings)
            tables.append([header, *(tuple(row.values()) for row in rows)])
    return tables


def list_class_metrics(sample: SampleMetrics) -> list[str]:
    """Return the metrics that the table of a multiclass sample's classes shows."""
    return [name for name in _CLASS_TABLE_METRICS if any(name in each.metrics for each in sample.classes.values())]


def _build_class_tables(sample: SampleMetrics) -> list[TextTable]:
    """Return the confusion matrix and the metrics of each class; nothing unless `sample` is multiclass."""
    if not isinstance(confusion := sample.confusion, ClassConfusion):
        return []
    matrix: TextTable = [("Actual \\ predicted", *confusion.labels)]
    matrix += [
        (label, *map(formatting.format_count, row))
        for label, row in zip(confusion.labels, confusion.matrix, strict=True)
    ]
    metrics = [METRICS[name] for name in list_class_metrics(sample)]
    classes: TextTable = [("Class", "Rows", *(formatting.capitalize_first(metric.label) for metric in metrics))]
    classes += [
        (
            label,
            formatting.format_count(each.events),
            *(metric.format_value(each.get_value(metric.name)) for metric in metrics),
        )
        for label, each in sample.classes.items()
    ]
    return [matrix, classes]


def _format_decile(decile: Decile | RegressionDecile) -> dict[str, str]:
    """Return the cells of a decile's row, by column heading."""
    common = {
        "Decile": str(decile.decile),
        "Scores": _format_score_range(decile.min_score, decile.max_score),
        "Rows": formatting.format_count(decile.rows),
    }
    if isinstance(decile, RegressionDecile):
        return common | {
            "Predicted": formatting.format_number(decile.predicted),
            "Actual": formatting.format_number(decile.actual),
        }
    return common | {
        "Events": formatting.format_count(decile.events),
        "Non-events": formatting.format_count(decile.non_events),
        "Event rate": formatting.format_percent(decile.event_rate),
        "Cum. events": formatting.format_percent(decile.cumulative_events),
        "Cum. non-events": formatting.format_percent(decile.cumulative_non_events),
        "Lift": formatting.format_ratio(decile.lift),
        "Decile KS": formatting.format_decimal(decile.ks),
    }


def format_rounded_range(low: float, high: float) -> str:
    """Format a range whose bounds are already rounded, without padding them with zeros."""
    return " to ".join(dict.fromkeys(formatting.format_number(bound, 6) for bound in (low, high)))


def _format_score_range(low: float, high: float) -> str:
    is_probability = low >= 0 and 1e-3 <= high <= 1
    bounds = (low,) if low == high else (low, high)
    return " to ".join(
        formatting.format_decimal(bound, 4) if is_probability else formatting.format_number(bound) for bound in bounds
    )
