"""Selects and orders the content of the report's sections, so that the templates contain only layout."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from monitor.checks.performance_classes import CLASS_CHECK
from monitor.core.formatting import capitalize_first, format_percent, format_quantity
from monitor.metrics import METRICS
from monitor.metrics.challengers import TIE_BREAKER
from monitor.reporting.ordering import get_category_sort_key
from monitor.schemas.report import ReportData, TrendPoint
from monitor.schemas.result import BinShare, ColumnDrift, Level, ResultDocument, SegmentResult
from monitor.schemas.sample import Decile, RegressionDecile, SampleMetrics
from monitor.tasks import get_task

EVENT_RATE = "event_rate"

_MAX_VERIFIED_ESTIMATES = 6
_MAX_INFORMATIVE_FEATURES = 12
_MAX_CLASS_TABLES = 12
_MAX_LISTED_MOVES = 20
# The values at which a heat map's cell becomes one shade darker.
_HEAT_LEVEL_EDGES = {
    "feature_psi": (0.02, 0.05, 0.1, 0.25),
    "information_value": (0.02, 0.1, 0.3, 0.5),
    "row_share": (0.02, 0.1, 0.3, 0.6),
}


class DecilePair(NamedTuple):
    decile: Decile | RegressionDecile
    baseline: Decile | RegressionDecile | None


class FoldRange(NamedTuple):
    lowest: float | None
    highest: float | None
    values: list[float | None]


class Move(NamedTuple):
    """One cell of a confusion or migration matrix."""

    source: str
    target: str
    customer_count: float
    share: float  # of its row


class EventLabels(NamedTuple):
    """The headings of counts and rates of events."""

    events: str = "Events"
    non_events: str = "Non-events"
    rate: str = "Event rate"


def get_event_labels(result: ResultDocument) -> EventLabels:
    """Return the headings in the words of the setting `event_name`, such as "defaulted"."""
    if name := result.settings.get("event_name"):
        return EventLabels(capitalize_first(name), f"Not {name}", f"Share {name}")
    return EventLabels()


def select_sections(result: ResultDocument) -> dict[str, str]:
    """Return the title of each applicable section, by template name."""
    period, diagnosis = result.samples["period"], result.diagnosis
    is_horizon_first = result.outcomes != "complete" and any(
        each.outcomes == "complete" for each in result.horizons.values()
    )
    sections = (
        ("horizons", "Horizons", is_horizon_first),
        ("performance", "Performance", True),
        ("classes", "Classes", result.samples["test"].classes),
        ("trend", "Over time", True),
        ("horizons", "Horizons", result.horizons),
        ("windows", "Windows", result.windows),
        ("versions", "Model versions", result.model_version),
        ("deciles", "Deciles", not result.samples["test"].classes),
        ("curves", "Curves", period.curves),
        ("grades", "Grades", result.grades),
        ("approval", "Approval rate", result.approval_rate),
        ("drift", "Drift", period.rows),
        ("diagnosis", "Diagnosis", diagnosis.causes or diagnosis.splits),
        ("treatment", "Campaign effect", result.treatment_effects),
        ("profit", "Profit", result.profit),
        ("cutoff", "Cut-off", result.flagged is not None),
        ("calibration", "Calibration", result.calibration),
        ("segments", "Segments", result.segments),
        ("challengers", "Challengers", result.challengers or result.settings.get("challengers")),
        ("quality", "Data quality", True),
        ("baseline", "Baseline", True),
        ("method", "Method", True),
    )
    return {name: title for name, title, applies in sections if applies}


# Metrics


def list_performance_metrics(result: ResultDocument) -> list[str]:
    """Return the checked metrics, and the others that have a value and no section of their own."""
    has_outcomes, cutoff_metrics = result.samples["period"].labelled, list_cutoff_metrics(result)
    return [
        name
        for name, comparison in result.changes.items()
        if comparison.reading or (name not in cutoff_metrics and (has_outcomes or name in result.estimates))
    ]


def get_metric_label(name: str, result: ResultDocument) -> str:
    """Return the metric's label as a heading, with the model's own word for an event and its campaign depth."""
    if name == EVENT_RATE:
        return get_event_labels(result).rate
    label = capitalize_first(METRICS[name].label)
    return (
        f"{label} ({format_percent(result.settings['depth'], 0)})"
        if METRICS[name].required_option == "depth"
        else label
    )


def list_trend_metrics(point: TrendPoint) -> list[str]:
    """Return the metrics that are checked in the period of `point`, or would be by default."""
    return [
        name for name, comparison in point.changes.items() if comparison.reading or METRICS[name].checked_by_default
    ]


def list_table_metrics(point: TrendPoint) -> list[str]:
    """Return the trend's metrics, followed by the event rate if the task has one."""
    names = list_trend_metrics(point)
    return [*names, EVENT_RATE] if EVENT_RATE in point.metrics and EVENT_RATE not in names else names


def list_cutoff_metrics(result: ResultDocument) -> list[str]:
    get_required_option = get_task(result.task).metric_names.get_required_option
    return [name for name in result.samples["period"].metrics if get_required_option(name) in ("cutoff", "beta")]


def list_segment_metrics(result: ResultDocument) -> list[str]:
    return [name for name in result.changes if any(name in segment.changes for segment in result.segments)]


def list_challenger_metrics(sample: SampleMetrics) -> list[str]:
    return [name for name in sample.metrics if METRICS[name].is_key_metric or name == TIE_BREAKER]


def compute_fold_ranges(result: ResultDocument) -> dict[str, FoldRange]:
    folds = list(result.baseline.folds.values())
    ranges = {}
    for name in folds[0]:
        values = [fold[name].value for fold in folds]
        known = [value for value in values if value is not None]
        ranges[name] = FoldRange(min(known, default=None), max(known, default=None), values)
    return ranges


def list_verified_estimates(report: ReportData) -> list[TrendPoint]:
    """Return the latest periods with both estimates and outcomes, newest first, if this period relies on estimates."""
    if report.result.outcomes == "complete" or not report.result.estimates:
        return []
    verified = [point for point in reversed(report.earlier) if point.outcomes == "complete" and point.estimates]
    return verified[:_MAX_VERIFIED_ESTIMATES]


# Deciles


def pair_deciles(period: SampleMetrics, baseline: SampleMetrics) -> list[DecilePair]:
    """Pair the period's deciles with the baseline's. If the period has none, return the baseline's alone."""
    if not period.deciles:
        return [DecilePair(decile, None) for decile in baseline.deciles]
    baseline_deciles = {decile.decile: decile for decile in baseline.deciles}
    return [DecilePair(decile, baseline_deciles.get(decile.decile)) for decile in period.deciles]


def find_ks_peak(deciles: Sequence[Decile]) -> Decile | None:
    return max(deciles, key=lambda decile: decile.ks, default=None)


def get_max_lift(*tables: Sequence[Decile]) -> float:
    return max(decile.lift for deciles in tables for decile in deciles)


# Classes and campaigns


def get_class_levels(result: ResultDocument) -> dict[str | None, Level]:
    return {alert.subject: alert.level for alert in result.alerts if alert.check == CLASS_CHECK}


def list_ranked_classes(result: ResultDocument, sample: SampleMetrics) -> list[str]:
    """Return the classes whose decile tables are shown: those with an alert first, and at most a dozen."""
    labels, levels = [label for label, each in sample.classes.items() if each.deciles], get_class_levels(result)
    return sorted(labels, key=lambda label: label not in levels)[:_MAX_CLASS_TABLES]


def list_largest_moves(labels: Sequence[str], matrix: Sequence[Sequence[float]]) -> list[Move]:
    moves = [
        Move(source, target, count, count / sum(counts))
        for source, counts in zip(labels, matrix, strict=True)
        for target, count in zip(labels, counts, strict=True)
        if count and source != target
    ]
    return sorted(moves, key=lambda move: -move.customer_count)[:_MAX_LISTED_MOVES]


def describe_treatment_effect(result: ResultDocument) -> str:
    """Summarize the campaign's effect over all deciles in one sentence."""
    total, task = result.treatment_effects[-1], get_task(result.task)
    low, high = total.effect.low, total.effect.high
    if total.treated is None or total.control is None or low is None or high is None:
        return "There are too few untreated customers with the same scores to measure the effect."
    treated, control = map(task.format_mean_outcome, (total.treated, total.control))
    significance = "is not statistically significant" if low <= 0 <= high else "is statistically significant"
    return (
        f"{capitalize_first(task.wording.mean_outcome)} of {format_quantity(total.treated_rows, 'treated customer')} "
        f"was {treated}, against {control} in the control group. The difference {significance}."
    )


# Features


def list_informative_features(result: ResultDocument, recent_points: Sequence[TrendPoint]) -> list[str]:
    """Return the features with the highest baseline information value, if a recent period has one to compare."""
    if not any(point.information_value for point in recent_points):
        return []
    information_values = {
        name: drift.baseline_information_value or 0.0 for name, drift in result.drift.features.items()
    }
    names = sorted(filter(information_values.get, information_values), key=lambda name: -information_values[name])
    return names[:_MAX_INFORMATIVE_FEATURES]


def list_binned_features(result: ResultDocument) -> list[str]:
    """Return the features that have bins, starting with the likely causes from the diagnosis."""
    features = result.drift.features
    names = dict.fromkeys([*(cause.name for cause in result.diagnosis.features), *features])
    return [name for name in names if name in features and features[name].bins]


def select_features_with_issues(result: ResultDocument) -> dict[str, ColumnDrift]:
    if not result.samples["period"].rows:
        return {}
    return {
        name: drift for name, drift in result.drift.features.items() if drift.reason or drift.missing or drift.new_rows
    }


def list_bins(drift: ColumnDrift) -> Sequence[BinShare]:
    """Return the bins in reading order. Numeric bins already are; categories are stored by frequency."""
    if not drift.is_categorical:
        return drift.bins
    return sorted(drift.bins, key=lambda bin_share: get_category_sort_key(bin_share.label))


def sort_segments(segments: Sequence[SegmentResult]) -> list[SegmentResult]:
    columns = list(dict.fromkeys(segment.column for segment in segments))
    return sorted(segments, key=lambda segment: (columns.index(segment.column), get_category_sort_key(segment.value)))


def correct_information_value(
    value: float | None, drift: ColumnDrift, sample: SampleMetrics | TrendPoint
) -> float | None:
    """Subtract the information value that a feature without any link to the outcome has on average in `sample`.

    That is (bins - 1) * (1/events + 1/non-events), since the scaled value is then about chi-square distributed.
    """
    event_count, non_event_count = sample.effective_events, sample.effective_rows - sample.effective_events
    if value is None or min(event_count, non_event_count) <= 0:
        return value
    return max(0.0, value - max(0, len(drift.bins) - 1) * (1 / event_count + 1 / non_event_count))


def get_max_bin_share(drift: ColumnDrift) -> float:
    return max((max(bin_share.share, bin_share.baseline_share) for bin_share in drift.bins), default=1.0)


def get_heat_level(measure: str, value: float | None) -> int:
    return bisect_right(_HEAT_LEVEL_EDGES[measure], value or 0.0)
