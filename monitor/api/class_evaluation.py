"""Evaluation of a multiclass model's in-memory predictions, through the code that reads them from a file."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from monitor.api import arrays
from monitor.api.evaluation import Evaluation
from monitor.api.file_evaluation import evaluate_table
from monitor.config import build_standalone_config
from monitor.core import limits
from monitor.engines.duckdb import open_memory_engine
from monitor.errors import UsageError
from monitor.sources.dataframes import FrameSource
from monitor.sources.selection import read_source


def evaluate_classes(
    outcome: Any, score: Any, weight: Any, classes: Sequence[Any] | None, settings: Mapping[str, Any]
) -> Evaluation:
    """Return the evaluation of predicted labels or of a matrix of probabilities. See `evaluate` for the arguments."""
    outcomes = arrays.convert_to_vector(outcome, "outcome")
    columns = {"outcome": outcomes}
    if weight is not None:
        columns["weight"] = arrays.parse_weights(weight, len(outcomes))
    if isinstance(score, Mapping):
        score = pd.DataFrame(score)
    labels = None if classes is None else [str(label) for label in classes]
    if np.ndim(score) == 2 and np.shape(score)[1] > 1:
        labels = labels or _infer_labels(score, outcomes)
        if np.shape(score) != (shape := (len(outcomes), len(labels))):
            raise UsageError(
                f"score must have a row for each outcome and a column for each class, {shape}; got {np.shape(score)}. "
                "Name the columns' classes with classes=, such as model.classes_."
            )
        names = {label: f"score[{index}]" for index, label in enumerate(labels)}
        columns |= zip(names.values(), arrays.convert_to_floats(np.asarray(score), "score").T, strict=True)
        score_setting: str | dict[str, str] = names
    else:
        columns["score"], score_setting = arrays.convert_to_vector(score, "score", len(outcomes)), "score"
    column_settings = {"score": score_setting, "weight": None if weight is None else "weight"}
    model = build_standalone_config({**settings, **column_settings}, "evaluate")
    with open_memory_engine() as engine:
        source = FrameSource("evaluate", pd.DataFrame(columns))
        return read_source(
            source, engine, model, lambda table: evaluate_table(engine, table, model, labels, allow_empty=True)
        )


def _infer_labels(score: Any, outcomes: Any) -> list[str]:
    """Return a DataFrame's column names if they are classes; otherwise the sorted outcomes, as in scikit-learn."""
    distinct = pd.Series(outcomes).dropna().drop_duplicates()
    if len(distinct) > limits.MAX_CLASSES:
        raise UsageError(f"outcome must have at most {limits.MAX_CLASSES} classes; got {len(distinct):,}.")
    observed = [str(label) for label in distinct.convert_dtypes().sort_values()]
    # A default index numbers the columns, and does not name their classes.
    columns = getattr(score, "columns", ())
    names = [] if isinstance(columns, pd.RangeIndex) else [str(name) for name in columns]
    if set(observed) <= set(names):
        return names
    if names:
        raise UsageError(f"score's columns must be named after the classes; got {names}. Name them with classes=.")
    return observed
