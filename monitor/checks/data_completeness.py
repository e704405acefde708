"""Checks that the export has all of its rows, once each, with their scores, weights and ids."""

import statistics
from collections.abc import Iterator

from monitor.checks.base import FAMILY_ALPHA, CheckResult, CheckThresholds, Message
from monitor.checks.context import CheckContext
from monitor.checks.registry import register_check
from monitor.checks.significance import compute_proportion_z
from monitor.core.formatting import format_count, format_percent, format_quantity
from monitor.metrics.uncertainty import compute_critical_z
from monitor.schemas.sample import INFINITE_SCORE, MISSING_COUNT, MISSING_SCORE, NO_WEIGHT

EXPORT_ADVICE = "Check the job that scores and exports this period, and send the file again."
VOLUME_CHECK = "volume"

_MIN_EXCLUDED_SHARE_INCREASE = 0.01
# A row count within this ratio of the recent range is normal: weekends, seasons and campaign waves repeat.
_VOLUME_RANGE_RATIO = 0.75
_MIN_VOLUME_Z = 5


@register_check(
    "no_rows",
    "data",
    CheckThresholds(red=0),
    {
        "empty": lambda: Message("the period has no rows", EXPORT_ADVICE),
        "ineligible": lambda: Message("none of the period's rows is eligible", "Check the column that eligible names."),
    },
    invalidates=["performance"],
)
def check_no_rows(context: CheckContext, thresholds: CheckThresholds) -> Iterator[CheckResult]:
    row_counts = context.period.row_counts
    if row_counts.ineligible == row_counts.rows_used > 0:
        yield CheckResult(thresholds.classify_condition(True), "ineligible")
    else:
        yield CheckResult(thresholds.classify_condition(not row_counts.rows_read), "empty")


def _format_excluded_rows(reason: str, row_count: int, share: float) -> Message:
    text = f"{format_quantity(row_count, 'row')} ({format_percent(share)}) had {reason} and could not be used"
    return Message(text, EXPORT_ADVICE)


def _check_excluded_rows(
    context: CheckContext, thresholds: CheckThresholds, code: str, *reasons: str
) -> Iterator[CheckResult]:
    period, baseline = context.period.row_counts, context.baseline.test.row_counts
    if not period.rows_read:
        return
    row_count, baseline_row_count = (
        sum(counts.set_aside.get(reason, 0) for reason in reasons) for counts in (period, baseline)
    )
    share, baseline_share = row_count / period.rows_read, baseline_row_count / baseline.rows_read
    # If the baseline excluded no row, one is enough for an alert. Otherwise the share must rise significantly.
    is_significant = not baseline_share or (
        share > baseline_share + _MIN_EXCLUDED_SHARE_INCREASE
        and compute_proportion_z(share, period.rows_read, baseline_share, baseline.rows_read)
        > compute_critical_z(FAMILY_ALPHA)
    )
    status = thresholds.classify_effect(share or None, is_significant)
    yield CheckResult(status, code, {"row_count": row_count, "share": share})


@register_check(
    "missing_scores",
    "data",
    CheckThresholds(amber=0, red=0.20),
    {"no_score": lambda **values: _format_excluded_rows("no usable score", **values)},
    invalidates=["performance"],
    invalidates_from="red",
)
def check_missing_scores(context: CheckContext, thresholds: CheckThresholds) -> Iterator[CheckResult]:
    return _check_excluded_rows(context, thresholds, "no_score", MISSING_SCORE, INFINITE_SCORE)


@register_check(
    "missing_weights",
    "data",
    CheckThresholds(amber=0, red=0.20),
    {
        "no_weight": lambda **values: _format_excluded_rows("no weight", **values),
        "no_count": lambda **values: _format_excluded_rows("no weight or no count", **values),
    },
    invalidates=["performance"],
    invalidates_from="red",
)
def check_missing_weights(context: CheckContext, thresholds: CheckThresholds) -> Iterator[CheckResult]:
    code = "no_count" if MISSING_COUNT in context.period.row_counts.set_aside else "no_weight"
    return _check_excluded_rows(context, thresholds, code, NO_WEIGHT, MISSING_COUNT)


def _format_repeated_ids(row_count: int) -> Message:
    advice = "Every row was counted. Check the export's joins."
    return Message(f"an id is repeated in {format_quantity(row_count, 'row')}", advice)


@register_check("repeated_ids", "data", CheckThresholds(amber=0), {"repeated": _format_repeated_ids})
def check_repeated_ids(context: CheckContext, thresholds: CheckThresholds) -> Iterator[CheckResult]:
    counts = context.period.row_counts
    if counts.rows_read:
        status = thresholds.classify_effect(counts.repeated_ids / counts.rows_read or None)
        yield CheckResult(status, "repeated", {"row_count": counts.repeated_ids})


def _format_missing_ids(row_count: int) -> Message:
    advice = "Every row was counted, but no late outcome can reach these."
    return Message(f"the id is missing in {format_quantity(row_count, 'row')}", advice)


@register_check("missing_ids", "data", CheckThresholds(amber=0), {"missing": _format_missing_ids})
def check_missing_ids(context: CheckContext, thresholds: CheckThresholds) -> Iterator[CheckResult]:
    counts = context.period.row_counts
    if counts.rows_read:
        status = thresholds.classify_effect(counts.missing_ids / counts.rows_read or None)
        yield CheckResult(status, "missing", {"row_count": counts.missing_ids})


def _format_volume(row_count: int, median: float) -> Message:
    text = f"the period has {format_quantity(row_count, 'row')}, against about {format_count(median)} lately"
    return Message(text, "Check for a missing, partial or doubled file.")


@register_check(VOLUME_CHECK, "data", CheckThresholds(amber=0.50), {"changed": _format_volume}, priority=-1)
def check_volume(context: CheckContext, thresholds: CheckThresholds) -> Iterator[CheckResult]:
    """Compare the row count with recent periods, since the size of the test sample says nothing about it."""
    row_count, recent = context.period.row_counts.rows_read, context.recent_row_counts
    if not row_count or len(recent) < 2:
        return
    median = statistics.median(recent)
    if context.is_period_open and row_count < median:
        return
    is_in_range = min(recent) * _VOLUME_RANGE_RATIO <= row_count <= max(recent) / _VOLUME_RANGE_RATIO
    is_significant = not is_in_range and abs(row_count - median) > _MIN_VOLUME_Z * median**0.5
    status = thresholds.classify_effect(1 - min(row_count, median) / max(row_count, median), is_significant)
    yield CheckResult(status, "changed", {"row_count": row_count, "median": median})


def _format_grouped_rows(is_in_period: bool) -> Message:
    sample = "this period" if is_in_period else "the baseline"
    return Message(
        f"the weights of {sample} look like numbers of customers, which need the setting `count`",
        "Set `count` to that column instead of `weight`, which treats each row as one customer. "
        "If they are sampling weights, set checks.grouped_rows.enabled = false.",
        recommendation="Set `count` instead of `weight`, before judging the model.",
    )


@register_check(
    "grouped_rows",
    "data",
    CheckThresholds(amber=0),
    {"counts_as_weights": _format_grouped_rows},
    invalidates=["performance", "drift"],
)
def check_grouped_rows(context: CheckContext, thresholds: CheckThresholds) -> Iterator[CheckResult]:
    if context.has_scores:
        is_in_period = context.period.has_counts_as_weights
        status = thresholds.classify_condition(is_in_period or context.baseline.test.has_counts_as_weights)
        yield CheckResult(status, "counts_as_weights", {"is_in_period": is_in_period})
