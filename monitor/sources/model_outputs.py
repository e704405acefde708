"""Detect the columns that scoring tools derive from the score or the outcome. They are not features by default."""

import re
from collections.abc import Sequence

from monitor.config import ModelConfig
from monitor.core import limits
from monitor.core.bins import normalize_name
from monitor.engines.protocol import Engine
from monitor.sources import vectors
from monitor.sources.notation import fetch_first_values
from monitor.sources.predictions import PREDICTION_NAME, ROUNDING_TOLERANCE
from monitor.sources.profiling import Profile
from monitor.sources.selection import open_value_parser
from monitor.sources.table import Column, Table
from monitor.sources.values import build_label_sql

# Residuals, and the influence measures that R's broom::augment writes beside them.
_RESIDUAL_NAME = re.compile(r"(?i)\W*(std\W)?resid(uals?)?|\.(hat|sigma|cooksd)")
_MAX_LABEL_COUNT = limits.MAX_CLASSES + 1  # with one missing-value token


def get_rounding_tolerance(minimum: float, maximum: float) -> float:
    """Return the difference that rounding explains, for a probability with this range."""
    return min(1.5 * ROUNDING_TOLERANCE, (maximum - minimum) / 10)


def find_model_outputs(
    engine: Engine, table: Table, model: ModelConfig, score: Profile, others: Sequence[Profile]
) -> set[str]:
    """Return the names of the vectors, the residuals, and the copies of the score and the outcome in `others`."""
    columns = [profile.column for profile in others]
    categories = [profile.column for profile in others if profile.kind == "category"]
    first_values = fetch_first_values(engine, table, categories)
    return {
        *(column.name for column, texts in first_values.items() if vectors.are_containers(texts)),
        *(column.name for column in columns if _RESIDUAL_NAME.fullmatch(column.name)),
        # Unlike a binary model's, a multiclass model's predicted label is no threshold of one score.
        *(column.name for column in columns if model.has_classes and PREDICTION_NAME.search(column.name)),
        *find_score_copies(engine, table, model, score, others),
        *_find_outcome_copies(engine, table, table.require_column(model.outcome), columns),
    }


def find_score_copies(
    engine: Engine, table: Table, model: ModelConfig, score: Profile, others: Sequence[Profile]
) -> list[str]:
    """Return the names of the columns whose magnitude is `score` or 1 - `score` in every row.

    Those are a copy, the other class's probability, the confidence in the predicted label, and a residual.
    """
    columns = [
        profile.column
        for profile in others
        if profile != score and profile.has_fractions and max(map(abs, profile.number_range or [2])) <= 1
    ]
    if not columns or score.number_range is None:
        return []
    with open_value_parser(engine, table, model, [score.column, *columns]) as parser:
        score_sql = f"abs({parser.build_number_sql(score.column)} - 0.5)"
        errors = (f"max(abs(abs(abs({parser.build_number_sql(column)}) - 0.5) - {score_sql}))" for column in columns)
        (row,) = engine.fetch_rows(f"SELECT {', '.join(errors)} FROM {table.relation}")
    tolerance = get_rounding_tolerance(*score.number_range)
    return [column.name for column, error in zip(columns, row, strict=True) if error is not None and error < tolerance]


def _find_outcome_copies(engine: Engine, table: Table, outcome: Column, columns: Sequence[Column]) -> list[str]:
    """Return the columns that recode the outcome, and are named after it or as a label or target.

    A copy with any other name stays a feature, so that the check for leakage reports it.
    """
    derived_name = rf"\w?_?{re.escape(normalize_name(outcome.name))}(_?(index|indexed|idx))?"
    # SAS's PROC LOGISTIC writes the observed response as _FROM_.
    pattern = rf"{derived_name}|(.*_)?(label|(class)?target)|_from_"
    names = []
    for column in columns:
        if re.fullmatch(pattern, normalize_name(column.name)):
            labels = f"{build_label_sql(outcome)}, {build_label_sql(column)}"
            query = f"SELECT DISTINCT {labels} FROM {table.relation} LIMIT {_MAX_LABEL_COUNT + 1}"
            pairs = engine.fetch_rows(query)
            if all(len(set(side)) == len(pairs) <= _MAX_LABEL_COUNT for side in zip(*pairs, strict=True)):
                names.append(column.name)
    return names
