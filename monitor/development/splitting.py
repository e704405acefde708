"""Train/test splits for each validation method."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import model_selection
from sklearn.utils import resample

from monitor.errors import UsageError

ValidationMethod = Literal[
    "holdout", "train-validation-test", "chronological", "k-fold", "nested", "leave-one-out", "bootstrap"
]
RowIndices = NDArray[np.intp]

_MAX_LEAVE_ONE_OUT_ROWS = 5_000


class Split(NamedTuple):
    train: RowIndices
    test: RowIndices


@dataclass(frozen=True)
class Splitter:
    """Creates seeded splits that are stratified by `class_codes` and keep each group on one side."""

    row_count: int
    class_codes: NDArray[np.intp] | None  # None for a regression
    groups: NDArray[np.intp] | None  # consecutive group codes, from 0
    time_ranks: NDArray[np.intp] | None  # dense ranks, from 0
    seed: int

    @property
    def all_indices(self) -> RowIndices:
        return np.arange(self.row_count)

    def split_holdout(self, indices: RowIndices, test_size: float) -> Split:
        if self.groups is not None:
            splitter_class = model_selection.GroupShuffleSplit
        elif self.class_codes is not None:
            splitter_class = model_selection.StratifiedShuffleSplit
        else:
            splitter_class = model_selection.ShuffleSplit
        return self._apply_cross_validator(splitter_class(1, test_size=test_size, random_state=self.seed), indices)[0]

    def split_chronologically(self, test_size: float) -> Split:
        """Hold out the latest rows. Equal times stay together, so the test share is the nearest to `test_size`."""
        if self.time_ranks is None or not self.time_ranks.any():
            raise UsageError("time must have at least two distinct values for a chronological split; got one.")
        order = np.argsort(self.time_ranks, kind="stable")
        boundaries = np.flatnonzero(np.diff(self.time_ranks[order])) + 1
        boundary = boundaries[np.abs(boundaries - (1 - test_size) * self.row_count).argmin()]
        return Split(order[:boundary], order[boundary:])

    def split_k_fold(self, fold_count: int) -> list[Split]:
        return self._apply_cross_validator(self.create_cross_validator(fold_count), self.all_indices)

    def split_leave_one_out(self) -> list[Split]:
        """Hold out each row, and also drop a random row of each other class from its training set.

        Otherwise every event would be scored by a model that was fitted on fewer events. That biases the pooled AUC
        downwards, to 0 for a model that predicts only the event rate.
        """
        if self.row_count > _MAX_LEAVE_ONE_OUT_ROWS:
            raise UsageError(
                f'X must have at most {_MAX_LEAVE_ONE_OUT_ROWS:,} rows for method="leave-one-out", which fits one '
                f'model per row; got {self.row_count:,}. Use method="k-fold".'
            )
        if self.groups is not None:
            raise UsageError(
                'method="leave-one-out" does not support groups or repeated ids, since each row would be scored by a '
                'model fitted on the rest of its group. Use method="k-fold".'
            )
        splits = self._apply_cross_validator(model_selection.LeaveOneOut(), self.all_indices)
        if self.class_codes is None:
            return splits
        generator = np.random.default_rng(self.seed)
        balanced_splits = []
        for train, test in splits:
            other_codes = np.setdiff1d(self.class_codes, self.class_codes[test])
            dropped_indices = [generator.choice(train[self.class_codes[train] == code]) for code in other_codes]
            balanced_splits.append(Split(train[~np.isin(train, dropped_indices)], test))
        return balanced_splits

    def split_bootstrap(self, round_count: int) -> list[Split]:
        """Train on resamples of the rows, or of whole groups, and test on the out-of-bag rows."""
        random_state = np.random.RandomState(self.seed)
        splits = []
        for _ in range(round_count):
            if self.groups is None:
                train = resample(self.all_indices, stratify=self.class_codes, random_state=random_state)
            else:
                group_count = self.groups.max() + 1
                drawn_groups = resample(np.arange(group_count), random_state=random_state)
                train = np.repeat(self.all_indices, np.bincount(drawn_groups, minlength=group_count)[self.groups])
            splits.append(Split(train, np.setdiff1d(self.all_indices, train)))
        return [split for split in splits if len(split.test)]

    def create_cross_validator(self, fold_count: int) -> Any:
        """Return a scikit-learn cross-validator that respects the time order, groups and classes."""
        if self.time_ranks is not None:
            return model_selection.TimeSeriesSplit(fold_count)
        if self.class_codes is None:
            if self.groups is not None:
                return model_selection.GroupKFold(fold_count)
            return model_selection.KFold(fold_count, shuffle=True, random_state=self.seed)
        if self.groups is not None:
            return model_selection.StratifiedGroupKFold(fold_count, shuffle=True, random_state=self.seed)
        return model_selection.StratifiedKFold(fold_count, shuffle=True, random_state=self.seed)

    def _apply_cross_validator(self, cross_validator: Any, indices: RowIndices) -> list[Split]:
        class_codes = None if self.class_codes is None else self.class_codes[indices]
        groups = None if self.groups is None else self.groups[indices]
        try:
            return [
                Split(indices[np.sort(train)], indices[np.sort(test)])
                for train, test in cross_validator.split(indices, class_codes, groups)
            ]
        except ValueError as error:
            raise UsageError(f"X cannot be split with these arguments: {error}") from error
