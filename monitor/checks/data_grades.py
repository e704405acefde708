"""The check that a period's rating grades are those of the baseline."""

from collections.abc import Iterator, Sequence

from monitor.checks.base import CheckResult, CheckThresholds, Message
from monitor.checks.context import CheckContext
from monitor.checks.registry import register_check
from monitor.core.bins import CategoryBins
from monitor.core.formatting import format_percent
from monitor.core.limits import MIN_DISCLOSED_ROWS
from monitor.schemas.groups import GradeResult


def _format_unknown_grades(column: str, share: float, baseline_share: float) -> Message:
    return Message(
        f"{column} is empty or not a grade of the baseline for {format_percent(share)} of customers, against "
        f"{format_percent(baseline_share)} at the baseline",
        "These customers are in no named grade, and not in the migration. Write the grades as the test sample does, "
        "or adopt a baseline with the new grades.",
    )


@register_check(
    "unknown_grades", "data", CheckThresholds(amber=0.05), {"unknown": _format_unknown_grades}, tasks=["binary"]
)
def check_unknown_grades(context: CheckContext, thresholds: CheckThresholds) -> Iterator[CheckResult]:
    """Compare the share of rows outside the named grades with the baseline's share."""
    bins = context.baseline.spec.grades
    if bins is None or not context.period.grades:
        return
    row_count, share = _sum_unknown_grades(context.period.grades, bins)
    _, baseline_share = _sum_unknown_grades(context.baseline.test.grades, bins)
    status = thresholds.classify_effect(max(share - baseline_share, 0.0) or None, row_count >= MIN_DISCLOSED_ROWS)
    yield CheckResult(status, "unknown", {"column": bins.name, "share": share, "baseline_share": baseline_share})


def _sum_unknown_grades(grades: Sequence[GradeResult], bins: CategoryBins) -> tuple[int, float]:
    """Return the row count and the share of the `grades` that `bins` does not name."""
    unknown = [grade for grade in grades if grade.grade not in bins.common]
    return sum(grade.rows for grade in unknown), sum(grade.share for grade in unknown)
