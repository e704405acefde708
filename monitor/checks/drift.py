"""Checks for a population shift in the scores and the features, by the population stability index (PSI).

An idle run lists the drift checks, so this module imports `harm`, and with it numpy, only when a check runs.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from monitor.checks.base import CheckResult, CheckThresholds, Message
from monitor.checks.registry import register_check
from monitor.core.formatting import format_decimal

if TYPE_CHECKING:
    from monitor.checks.context import CheckContext
    from monitor.checks.harm import NoteReason

SCORE_PSI_CHECK, FEATURE_PSI_CHECK = "score_psi", "feature_psi"

_NOTE_SUFFIXES: dict["NoteReason | None", str] = {
    None: "",
    "unimportant": ", but has little effect on the score",
    "seasonal": ", as in the same period a year earlier",
    "ranking_holds": ", but outcomes show that performance holds",
}


def _format_score_shift(scores: str, psi: float, reason: "NoteReason | None" = None) -> Message:
    return Message(
        f"{scores} have shifted (PSI {format_decimal(psi, 2)}){_NOTE_SUFFIXES[reason]}",
        "See which features drifted, and whether the model or the scored population was changed.",
    )


@register_check(
    SCORE_PSI_CHECK,
    "drift",
    CheckThresholds(amber=0.10, red=0.25),
    {"shifted": _format_score_shift},
    uses_score_level=True,
)
def check_score_psi(context: "CheckContext", thresholds: CheckThresholds) -> Iterator[CheckResult]:
    from monitor.checks.harm import ColumnShift

    if not context.period.sample.rows:
        return
    test, shift, reason = context.compute_score_psi(), ColumnShift(context), None
    status = thresholds.classify_effect(test.psi, test.is_significant)
    if status in ("amber", "red") and not thresholds.is_configured(status):
        if shift.is_seasonal():
            reason = "seasonal"
        elif status == "red" and shift.does_ranking_hold():
            status = "amber"
        elif status == "amber" and not context.has_flagged_share_moved and shift.does_ranking_hold():
            reason = "ranking_holds"
    values = {"scores": context.task.wording.scores, "psi": test.psi, "reason": reason}
    yield CheckResult(status, "shifted", values, is_note=reason is not None)


def _format_feature_shift(feature: str, psi: float, reason: "NoteReason | None" = None) -> Message:
    return Message(
        f"{feature} has shifted (PSI {format_decimal(psi, 2)}){_NOTE_SUFFIXES[reason]}",
        "See its bins under Drift. Drift alone need not harm the ranking.",
    )


@register_check(FEATURE_PSI_CHECK, "drift", CheckThresholds(amber=0.10), {"shifted": _format_feature_shift})
def check_feature_psi(context: "CheckContext", thresholds: CheckThresholds) -> Iterator[CheckResult]:
    from monitor.checks.harm import ColumnShift

    if not context.period.sample.rows:
        return
    # The result without a subject also resolves alerts on features that are no longer monitored.
    yield CheckResult("green")
    bins_by_name = {bins.name: bins for bins in context.baseline.spec.features}
    for feature in context.list_unalerted_features():
        test, reason = context.compute_feature_psi(feature), None
        status = thresholds.classify_effect(test.psi, test.is_significant)
        if status in ("amber", "red") and not thresholds.is_configured(status):
            reason = ColumnShift(context, bins_by_name[feature]).find_note_reason(test.psi)
        values = {"feature": feature, "psi": test.psi, "reason": reason}
        yield CheckResult(status, "shifted", values, subject=feature, is_note=reason is not None)
