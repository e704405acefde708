"""The development data, and scored subsets of its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.api.evaluation import Evaluation, evaluate
from monitor.core.bins import normalize_name
from monitor.core.summary import FloatArray
from monitor.development.splitting import RowIndices
from monitor.errors import UsageError


@dataclass(frozen=True)
class ScoredSample:
    """Distinct row indices, with the score and optionally the fold number of each."""

    indices: RowIndices
    scores: FloatArray
    fold_numbers: NDArray[np.intp] | None = None


@dataclass(frozen=True)
class DevelopmentData:
    """The features, outcomes, ids and weights of all rows."""

    features: Any
    columns: dict[str, "pd.Series[Any]"]  # by config key: "outcome", and optionally "id" and "weight"
    settings: dict[str, Any]  # "task" or "event", where not the default
    classes: tuple[Any, ...] = ()  # of a multiclass model

    def name_score_columns(self, sample: ScoredSample, name: str) -> str | dict[str, str]:
        """Return the setting `score`: `name`, or for a matrix of probabilities `name` with each class as a suffix."""
        return {str(label): f"{name}_{label}" for label in self.classes} if sample.scores.ndim > 1 else name

    def get_scores(self, sample: ScoredSample) -> NDArray[Any]:
        """Return the sample's scores, with class indexes as their labels."""
        is_index = self.classes and sample.scores.ndim == 1
        return np.array(self.classes)[sample.scores.astype(int)] if is_index else sample.scores

    def evaluate_sample(self, sample: ScoredSample) -> Evaluation:
        values = self._select_values(sample)
        options = {"weight": values.get("weight"), "classes": self.classes or None, **self.settings}
        return evaluate(values["outcome"], values["score"], **options)

    def build_table(self, sample: ScoredSample, column_names: Mapping[str, str]) -> pd.DataFrame:
        """Return the columns in `column_names`, which maps config keys to headers, followed by the features."""
        values = self._select_values(sample)
        columns = {name: values[key] for key, name in column_names.items() if key in values}
        if isinstance(class_columns := self.name_score_columns(sample, column_names["score"]), dict):
            columns = dict(zip(class_columns.values(), columns.pop(column_names["score"]).T, strict=True)) | columns
        table = pd.DataFrame(columns)
        if not isinstance(self.features, pd.DataFrame):
            return table
        features = self.features.iloc[sample.indices]
        keys_by_name = {normalize_name(name): key for key, name in column_names.items()}
        duplicate_names = [name for name in features if normalize_name(str(name)) in keys_by_name]
        for name in duplicate_names:
            key = keys_by_name[normalize_name(str(name))]
            if key in values and not np.array_equal(features[name], values[key]):
                raise UsageError(f"X has a column {name!r} that differs from the {key}. Pass another name as {key}=.")
        return pd.concat([table, features.drop(columns=duplicate_names).reset_index(drop=True)], axis=1)

    def _select_values(self, sample: ScoredSample) -> dict[str, NDArray[Any]]:
        values = {key: column.to_numpy()[sample.indices] for key, column in self.columns.items()}
        values["score"] = self.get_scores(sample)
        if sample.fold_numbers is not None:
            values["fold"] = sample.fold_numbers
        return values


def pool_samples(samples: Sequence[ScoredSample], seed: int, *, include_folds: bool) -> ScoredSample:
    """Pool held-out samples. A row that is in several keeps one of its scores, chosen at random.

    Keeping all scores would understate the baseline's sampling error, and their mean would measure a bagged model.
    """
    indices = np.concatenate([sample.indices for sample in samples])
    scores = np.concatenate([sample.scores for sample in samples])
    fold_numbers = np.repeat(np.arange(1, len(samples) + 1), [len(sample.indices) for sample in samples])
    permutation = np.random.default_rng(seed).permutation(len(indices))
    selected = permutation[np.unique(indices[permutation], return_index=True)[1]]
    return ScoredSample(indices[selected], scores[selected], fold_numbers[selected] if include_folds else None)
