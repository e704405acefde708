"""Detect a model's other outputs, such as predicted labels, from their relation to the score and the outcome."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from monitor.config import ModelConfig
from monitor.core.limits import MAX_FINITE_VALUE
from monitor.engines import sql
from monitor.engines.protocol import Engine
from monitor.errors import InputError
from monitor.sources import unpivot
from monitor.sources.profiling import Profile
from monitor.sources.selection import get_outcome_labels, open_value_parser
from monitor.sources.table import Column, Table
from monitor.sources.values import build_label_sql

# SPSS Modeler prefixes its outputs with $R-, $L- and the like.
PREDICTION_NAME = re.compile(
    r"(?i)^\$\w+-|(?<![a-z])(pred(?![a-z])|predict|y_?hat|scored[ _]?labels?|em_classification)"
)

SCREENING_ROW_COUNT = 2_000
MIN_Z_SCORE = 2.0
ROUNDING_TOLERANCE = 0.01
# A threshold leaves almost no gap between the two labels' scores. A dominant feature or a tree's root split does.
MAX_GAP_SHARE = 0.05
MIN_DISTINCT_SCORES = 20
MIN_CLASS_ROWS = 10

_IS_USABLE_ROW = f"abs(score) < {sql.format_double(MAX_FINITE_VALUE)} AND frequency > 0"


@dataclass(frozen=True)
class ScoreMoments:
    """Count, sums and range of the scores of a group of rows."""

    count: float = 0.0
    total: float = 0.0
    square_total: float = 0.0
    minimum: float = math.inf
    maximum: float = -math.inf

    def __add__(self, other: "ScoreMoments") -> "ScoreMoments":
        sums = (self.count + other.count, self.total + other.total, self.square_total + other.square_total)
        return ScoreMoments(*sums, min(self.minimum, other.minimum), max(self.maximum, other.maximum))

    def scale(self, factor: float) -> "ScoreMoments":
        sums = (self.count, self.total * factor, self.square_total * factor**2)
        return ScoreMoments(*sums, self.minimum * factor, self.maximum * factor)


@dataclass(frozen=True)
class LabelStatistics:
    """Score moments by (label, outcome) for one two-valued column. 1 is the event, and None an unknown outcome."""

    name: str
    moments: dict[tuple[int, int | None], ScoreMoments]
    distinct_score_count: int = 0  # at most MIN_DISTINCT_SCORES, and counted only if `is_separated`

    @property
    def groups(self) -> list[ScoreMoments]:
        """The moments of both labels, ordered by score."""
        groups = (
            sum((self.moments.get((label, outcome), ScoreMoments()) for outcome in (0, 1, None)), ScoreMoments())
            for label in (0, 1)
        )
        return sorted(groups, key=lambda group: (group.minimum, group.maximum))

    @property
    def is_separated(self) -> bool:
        """Whether both labels occur, and their score ranges overlap in at most one rounded value."""
        lower, upper = self.groups
        return upper.count > 0 and lower.minimum < upper.minimum and lower.maximum <= upper.minimum

    @property
    def is_threshold(self) -> bool:
        """Whether the column was derived by applying a threshold to the score."""
        lower, upper = self.groups
        is_adjacent = upper.minimum - lower.maximum <= MAX_GAP_SHARE * (upper.maximum - lower.minimum)
        is_conclusive = (
            self.distinct_score_count >= MIN_DISTINCT_SCORES and min(lower.count, upper.count) >= MIN_CLASS_ROWS
        )
        return self.is_separated and is_adjacent and is_conclusive

    @property
    def has_confidence_range(self) -> bool:
        """Whether the range allows a confidence: at threshold t, at least t for one label and 1 - t for the other."""
        lower, upper = self.groups
        is_probability = lower.minimum >= 0 and (lower + upper).maximum <= 1
        return is_probability and lower.minimum + upper.minimum >= 1 - ROUNDING_TOLERANCE

    @property
    def is_confidence(self) -> bool:
        """Whether the score is the confidence in this column's label.

        For both labels, a higher score must then mean that the label is more often correct. A class probability that
        merely stays above 0.5 has the opposite slope for one of them.
        """
        if not self.has_confidence_range:
            return False
        has_prediction_name = bool(PREDICTION_NAME.search(self.name)) and not self.is_separated
        slopes = []
        for label in (0, 1):
            correct, incorrect = (self.moments.get((label, outcome), ScoreMoments()) for outcome in (label, 1 - label))
            if not correct.count + incorrect.count:
                return False
            slope = _compute_slope_z_score(correct, incorrect)
            is_plausible = slope > -MIN_Z_SCORE and (has_prediction_name or _is_mostly_correct(correct, incorrect))
            if slope <= MIN_Z_SCORE and not is_plausible:
                return False
            slopes.append(slope)
        return max(slopes) > MIN_Z_SCORE

    @property
    def is_prediction(self) -> bool:
        return self.is_threshold or (self.is_separated and bool(PREDICTION_NAME.search(self.name)))


def _compute_slope_z_score(correct: ScoreMoments, incorrect: ScoreMoments) -> float:
    """Return the z-score of the correlation between the score and a correct label (Cochran-Armitage trend test)."""
    pooled = correct + incorrect
    variance = pooled.square_total / pooled.count - (pooled.total / pooled.count) ** 2
    if not correct.count or not incorrect.count or variance < 1e-12:
        return 0.0
    difference = correct.total / correct.count - incorrect.total / incorrect.count
    return difference / math.sqrt(variance * (1 / correct.count + 1 / incorrect.count))


def _is_mostly_correct(correct: ScoreMoments, incorrect: ScoreMoments) -> bool:
    """Return whether accuracy exceeds 0.5, and significantly exceeds the mean of 1 - score."""
    pooled = correct + incorrect
    expected_count, variance = pooled.count - pooled.total, max(0.0, pooled.total - pooled.square_total)
    return correct.count > incorrect.count and correct.count - expected_count > MIN_Z_SCORE * math.sqrt(variance)


def find_predictions(
    engine: Engine, table: Table, model: ModelConfig, columns: Sequence[Column]
) -> list[LabelStatistics]:
    """Return statistics for those `columns` that the score separates, or of which it may be the confidence.

    Both conditions hold for every subset of rows, so the first rows rule out most columns without a full scan.
    `model.non_event` must list any non-event label that `model.event` does not imply.
    """
    if not columns:
        return []
    score, count = table.require_column(model.score_column), table.find_column(model.count)
    with open_value_parser(engine, table, model, [score, count] if count else [score]) as parser:
        outcome_sql = _build_event_flag_sql(table.require_column(model.outcome), model)
        base_sql = (
            f"{outcome_sql} AS outcome, {parser.build_number_sql(score)} AS score, "
            f"{parser.build_number_sql(count) if count else 1} AS frequency"
        )
        first_rows = f"(SELECT * FROM {table.relation} LIMIT {SCREENING_ROW_COUNT})"
        screened = _compute_statistics(engine, first_rows, base_sql, model, columns)
        candidates = [
            column
            for column, statistics in zip(columns, screened, strict=True)
            if statistics.has_confidence_range or statistics.groups[0].maximum <= statistics.groups[1].minimum
        ]
        complete = _compute_statistics(engine, table.relation, base_sql, model, candidates)
        distinct_score_count = 0
        if any(statistics.is_separated for statistics in complete):
            distinct_score_count = _count_distinct_scores(engine, table.relation, base_sql)
    return [
        replace(statistics, distinct_score_count=distinct_score_count)
        for statistics in complete
        if statistics.is_separated or statistics.has_confidence_range
    ]


def _build_event_flag_sql(column: Column, model: ModelConfig) -> str:
    """Return SQL for 1 if the value is an event label, 0 if it is a non-event label, and otherwise NULL."""
    events, non_events = get_outcome_labels(model)
    label = build_label_sql(column)
    return (
        f"CASE WHEN {label} IN {sql.quote_string_list(events)} THEN 1 "
        f"WHEN {label} IN {sql.quote_string_list(non_events or events)} THEN 0 END"
    )


def _compute_statistics(
    engine: Engine, relation: str, base_sql: str, model: ModelConfig, columns: Sequence[Column]
) -> list[LabelStatistics]:
    """Return the statistics of `columns`. `base_sql` selects outcome, score and frequency from `relation`."""
    label_sql = _build_event_flag_sql(Column("label", unpivot.VALUE_SQL, "text"), model)
    statistics: list[LabelStatistics] = []
    for start in range(0, len(columns), unpivot.BATCH_SIZE):
        batch = columns[start : start + unpivot.BATCH_SIZE]
        cells = f"SELECT {base_sql}, {unpivot.build_cell_sql(column.text for column in batch)} FROM {relation}"
        # Rows are grouped by raw value first, so that labels are normalized once per value rather than per row.
        rows = engine.fetch_rows(
            f"SELECT {unpivot.INDEX_SQL}, {label_sql}, outcome, "
            "sum(weight), sum(total), sum(square_total), min(minimum), max(maximum) "
            "FROM (SELECT cell, outcome, sum(frequency) AS weight, sum(frequency * score) AS total, "
            "sum(frequency * score * score) AS square_total, min(score) AS minimum, max(score) AS maximum "
            f"FROM ({cells}) AS cells WHERE {_IS_USABLE_ROW} GROUP BY cell, outcome) AS by_value GROUP BY 1, 2, 3"
        )
        moments: list[dict[tuple[int, int | None], ScoreMoments]] = [{} for _ in batch]
        for index, label, outcome, *totals in rows:
            if label is not None:
                moments[index][label, outcome] = ScoreMoments(*map(float, totals))
        statistics += map(_build_statistics, batch, moments)
    return statistics


def _build_statistics(column: Column, moments: dict[tuple[int, int | None], ScoreMoments]) -> LabelStatistics:
    if 1 < sum(moments.values(), ScoreMoments()).maximum <= 100:
        # A confidence may be a percentage. Separation does not depend on the scale.
        moments = {key: group.scale(0.01) for key, group in moments.items()}
    return LabelStatistics(column.name, moments)


def _count_distinct_scores(engine: Engine, relation: str, base_sql: str) -> int:
    """Count the distinct (outcome, score) pairs, up to MIN_DISTINCT_SCORES."""
    query = f"SELECT DISTINCT outcome, score FROM (SELECT {base_sql} FROM {relation}) AS scores WHERE {_IS_USABLE_ROW}"
    return len(engine.fetch_rows(f"{query} LIMIT {MIN_DISTINCT_SCORES}"))


def find_complements(
    engine: Engine, table: Table, model: ModelConfig, score: Profile, others: Iterable[Profile]
) -> list[str]:
    """Return the names of the columns that equal 1 - `score`: the probability of the other class."""
    if score.number_range is None or score.number_range[0] == score.number_range[1]:
        return []
    tolerance, expected_minimum = 1.5 * ROUNDING_TOLERANCE, 1 - score.number_range[1]
    columns = [
        profile.column
        for profile in others
        if profile != score and profile.number_range and abs(profile.number_range[0] - expected_minimum) <= tolerance
    ]
    if not columns:
        return []
    with open_value_parser(engine, table, model, [score.column, *columns]) as parser:
        score_sql = parser.build_number_sql(score.column)
        errors = ", ".join(f"max(abs({score_sql} + {parser.build_number_sql(column)} - 1))" for column in columns)
        (row,) = engine.fetch_rows(f"SELECT {errors} FROM {table.relation}")
    return [column.name for column, error in zip(columns, row, strict=True) if error is not None and error <= tolerance]


def validate_score_meaning(table: Table, model: ModelConfig, predictions: Iterable[LabelStatistics]) -> None:
    """Raise InputError if `model.predicted_label` contradicts the data, by its absence or its presence."""
    label_column, location = table.find_column(model.predicted_label), f"column {model.score!r}"
    for statistics in predictions:
        if label_column is None and statistics.is_confidence:
            raise InputError(
                table.name,
                f"the score is the confidence in the label in {statistics.name!r}, not the probability of the event",
                f"Set predicted_label (--predicted-label) to the column of predicted labels, {statistics.name!r}, "
                f"and check that outcome, {model.outcome!r}, names the observed outcome.",
                location=location,
            )
        is_label_column = label_column is not None and label_column.name == statistics.name
        if is_label_column and statistics.is_threshold and not statistics.has_confidence_range:
            raise InputError(
                table.name,
                f"{statistics.name!r} is a threshold of the score, so the score is not the confidence in that label",
                "Remove the setting predicted_label.",
                location=location,
            )


def validate_outcome(table: Table, model: ModelConfig, predictions: Iterable[LabelStatistics]) -> None:
    """Raise InputError if `model.outcome` names the model's own prediction."""
    name = table.require_column(model.outcome).name
    if any(statistics.name == name and statistics.is_threshold for statistics in predictions):
        raise InputError(
            table.name,
            f"the outcome is a threshold of the score {model.score!r}, so it is a prediction",
            "Set outcome (--outcome) to the column of observed outcomes.",
            location=f"column {name!r}",
        )
