"""Checks that the score column holds the model's scores."""

from collections import Counter
from collections.abc import Iterator, Sequence

from monitor.checks.base import CheckResult, CheckThresholds, Message
from monitor.checks.context import CheckContext
from monitor.checks.data_completeness import EXPORT_ADVICE
from monitor.checks.disclosure import select_disclosable_scores
from monitor.checks.registry import register_check
from monitor.core.formatting import (
    format_approximate,
    format_enclosing_range,
    format_list,
    format_number,
    format_percent,
)
from monitor.schemas.measurement import ScoreRange
from monitor.tasks.settings import TASKS_WITH_SCORE

_MIN_ROWS = 10
_MAX_PROBABILITY_SCALE = 2
_MAX_SENTINEL_VALUES = 3
_MIN_SENTINEL_ROWS = 3
_SENTINEL = "sentinel"


def _is_constant(scores: ScoreRange, row_count: int) -> bool:
    return scores.distinct == 1 and row_count > 1


def _is_binary(scores: ScoreRange, baseline: ScoreRange) -> bool:
    return (scores.low, scores.high, scores.distinct) == (0, 1, 2) and baseline.distinct > 2


def _format_constant_score(scores: Sequence[float]) -> Message:
    return Message(", ".join(["every customer has the same score", *map(format_approximate, scores)]), EXPORT_ADVICE)


@register_check(
    "constant_score",
    "data",
    CheckThresholds(red=0),
    {"constant": _format_constant_score},
    tasks=TASKS_WITH_SCORE,
    invalidates=["performance"],
)
def check_constant_score(context: CheckContext, thresholds: CheckThresholds) -> Iterator[CheckResult]:
    scores, row_count = context.period.score_range, context.period.row_counts.rows_used
    if scores and context.has_scores:
        status = thresholds.classify_condition(_is_constant(scores, row_count), row_count >= _MIN_ROWS)
        yield CheckResult(status, "constant", {"scores": select_disclosable_scores(context.period, [scores.low])})


def _format_binary_scores() -> Message:
    return Message("the scores are only 0 and 1", "These look like predicted classes. Export the probabilities.")


@register_check(
    "binary_scores",
    "data",
    CheckThresholds(red=0),
    {"binary": _format_binary_scores},
    tasks=TASKS_WITH_SCORE,
    invalidates=["performance"],
)
def check_binary_scores(context: CheckContext, thresholds: CheckThresholds) -> Iterator[CheckResult]:
    scores, baseline = context.period.score_range, context.baseline.test.score_range
    if scores and baseline:
        has_enough_rows = context.period.row_counts.rows_used >= _MIN_ROWS
        yield CheckResult(thresholds.classify_condition(_is_binary(scores, baseline), has_enough_rows), "binary")


def _format_sentinel_scores(column: str, codes: Sequence[float], has_rare_codes: bool, share: float) -> Message:
    texts = [format_number(code, 10) for code in codes]
    listed = f"{format_list([*texts, 'other values'] if has_rare_codes else texts)}, " if codes else ""
    amount = f"about {format_percent(share, 0)} of" if share >= 0.01 else "a few"
    return Message(
        f"{amount} scores are {listed}far outside the baseline's range, and were ranked. "
        f"A code for a missing score belongs in bins.{column}.special",
        "With that setting, these rows are excluded from the metrics.",
    )


@register_check(
    "sentinel_scores",
    "data",
    CheckThresholds(amber=0, red=0.01),
    {_SENTINEL: _format_sentinel_scores},
    invalidates=["performance"],
    invalidates_from="red",
    tasks=TASKS_WITH_SCORE,
    uses_score_level=True,
)
def check_sentinel_scores(context: CheckContext, thresholds: CheckThresholds) -> Iterator[CheckResult]:
    """Detect a few distinct values, such as -999, far outside the range that the other scores are in."""
    scores, baseline = context.period.score_range, context.baseline.test.score_range
    quantiles, row_count = context.period.sketch.score_quantiles, context.period.row_counts.rows_used
    if not scores or not baseline or not quantiles:
        return
    is_probability = context.task.has_events and baseline.is_probability
    low, high = (0.0, 1.0) if is_probability else (baseline.low, baseline.high)
    margin = (high - low) / 2
    counts = Counter(quantiles)
    outliers = {value for value in (*counts, scores.low, scores.high) if not low - margin <= value <= high + margin}
    # An unbounded score can have a heavy tail, so there only a repeated value is a code.
    min_count = 0 if is_probability else max(2, _MIN_SENTINEL_ROWS * len(quantiles) / row_count)
    codes = sorted(value for value in outliers if counts[value] >= min_count)
    is_isolated = len(outliers) <= _MAX_SENTINEL_VALUES and baseline.low <= scores.median <= baseline.high
    share = sum(counts[code] for code in codes) / len(quantiles)
    status = thresholds.classify_effect(share if codes and is_isolated else None)
    disclosable_codes = select_disclosable_scores(context.period, codes)
    values = {"codes": disclosable_codes, "has_rare_codes": disclosable_codes != codes, "share": share}
    yield CheckResult(status, _SENTINEL, {"column": context.baseline.spec.score.name, **values})


def _format_score_scale(scores: ScoreRange, baseline: ScoreRange) -> Message:
    period_text, baseline_text = (
        format_enclosing_range(score_range.low, score_range.high) for score_range in (scores, baseline)
    )
    return Message(
        f"the scores are on another scale: {period_text}, against {baseline_text} at the baseline",
        "Check for percentages, points, log-odds or another model.",
    )


@register_check(
    "score_scale",
    "data",
    CheckThresholds(red=0),
    {"rescaled": _format_score_scale},
    tasks=TASKS_WITH_SCORE,
    invalidates=["performance"],
    uses_score_level=True,
)
def check_score_scale(context: CheckContext, thresholds: CheckThresholds) -> Iterator[CheckResult]:
    scores, baseline = context.period.score_range, context.baseline.test.score_range
    if not scores or not baseline:
        return
    row_count = context.period.row_counts.rows_used
    has_sentinel = any(alert.code == _SENTINEL for alert in context.alerts)
    has_other_cause = has_sentinel or _is_constant(scores, row_count) or _is_binary(scores, baseline)
    is_out_of_range = not baseline.low <= scores.median <= baseline.high or (
        baseline.is_probability and scores.high > _MAX_PROBABILITY_SCALE
    )
    status = thresholds.classify_condition(is_out_of_range and not has_other_cause and row_count >= _MIN_ROWS)
    yield CheckResult(status, "rescaled", {"scores": scores, "baseline": baseline})
