"""Fitting of clones of a scikit-learn estimator, and scoring with them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import sklearn
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from monitor.core.summary import FloatArray
from monitor.development.splitting import RowIndices, Split, Splitter
from monitor.errors import UsageError

_DEFAULT_SEARCH_FOLDS = 5


def is_search(estimator: Any) -> bool:
    """Return whether `estimator` is a hyperparameter search, such as GridSearchCV."""
    return all(hasattr(estimator, name) for name in ("estimator", "cv", "refit", "return_train_score"))


@dataclass(frozen=True)
class Fitter:
    """Fits clones of `estimator` on subsets of the rows. `estimator` itself is never modified."""

    estimator: Any
    features: Any
    outcomes: Any
    event_label: Any  # as it occurs in `outcomes`; None unless there are two classes
    weights: FloatArray | None
    splitter: Splitter
    classes: tuple[Any, ...] = ()  # sorted, if there are more than two

    def fit_model(self, indices: RowIndices) -> Any:
        """Fit a clone. A search without its own cross-validator gets one that respects the groups or time order."""
        model = self._clone_with_seed()
        if not is_search(model):
            return self._fit_in_place(model, indices)
        if isinstance(model.cv, int | None):
            model.set_params(cv=self.splitter.create_cross_validator(model.cv or _DEFAULT_SEARCH_FOLDS))
        fit_params = {} if self.splitter.groups is None else {"groups": self.splitter.groups[indices]}
        return self._fit_in_place(model, indices, **fit_params)

    def fit_tuned_model(self, train: RowIndices, validation: RowIndices) -> Any:
        """Fit a clone on `train`. A search first selects its hyperparameters by the score on `validation`."""
        if not is_search(self.estimator):
            return self.fit_model(train)
        split = np.arange(len(train)), len(train) + np.arange(len(validation))
        search = self._fit_in_place(self._clone_with_seed().set_params(cv=[split]), np.concatenate([train, validation]))
        return self._fit_in_place(clone(search.best_estimator_), train)

    def predict_scores(self, model: Any, indices: RowIndices) -> FloatArray:
        """Return a regressor's predictions, or a classifier's scores, oriented so that higher means the event.

        For more than two classes, return the probabilities of shape (n_rows, n_classes), or else the class indexes.
        """
        features = _safe_indexing(self.features, indices)
        if self.classes and hasattr(model, "predict_proba"):
            return np.asarray(model.predict_proba(features), dtype=float)
        if self.classes:
            return np.searchsorted(self.classes, np.ravel(model.predict(features))).astype(float)
        if self.event_label is None:
            return np.ravel(model.predict(features)).astype(float)
        event_index = list(model.classes_).index(self.event_label)
        if hasattr(model, "predict_proba"):
            return np.asarray(model.predict_proba(features)[:, event_index], dtype=float)
        if hasattr(model, "decision_function"):
            margins = np.ravel(model.decision_function(features)).astype(float)
            return margins if event_index else -margins
        raise UsageError(f"estimator must have predict_proba or decision_function; got {type(model).__name__}.")

    def score_split(self, split: Split) -> FloatArray:
        """Fit a clone on `split.train`, and return its scores for `split.test`."""
        return self.predict_scores(self.fit_model(split.train), split.test)

    def _clone_with_seed(self) -> Any:
        model = clone(self.estimator)
        unset_keys = (
            key for key, value in model.get_params().items() if key.endswith("random_state") and value is None
        )
        model.set_params(**dict.fromkeys(unset_keys, self.splitter.seed))  # FrozenEstimator.set_params returns None
        return model

    def _fit_in_place(self, model: Any, indices: RowIndices, **fit_params: Any) -> Any:
        codes = self.splitter.class_codes
        if codes is not None and (class_count := len(np.unique(codes[indices]))) <= codes.max():
            raise UsageError(
                f"Each training set must have every class; got {class_count} in {len(indices):,} rows. "
                "Change folds or test_size, or use another method."
            )
        if self.weights is not None:
            fit_params[_get_weight_parameter(model)] = self.weights[indices]
        try:
            model.fit(_safe_indexing(self.features, indices), self.outcomes[indices], **fit_params)
        except (TypeError, ValueError) as error:
            # Only a call shows whether a meta-estimator's `fit(**params)` can forward the weights.
            if self.weights is None or "sample_weight" not in str(error):
                raise
            raise UsageError(
                f"estimator must accept sample_weight to be fitted with weight; got {type(model).__name__}. "
                f"Pass fit_weighted=False to weight only the metrics. Its error was: {error}"
            ) from error
        return model


def _get_weight_parameter(model: Any) -> str:
    """Return the keyword of `model.fit` that passes sample weights to the final estimator."""
    if sklearn.get_config()["enable_metadata_routing"]:
        return "sample_weight"
    if is_search(model):
        return _get_weight_parameter(model.estimator)
    if isinstance(model, Pipeline):
        step_name, final_estimator = model.steps[-1]
        return f"{step_name}__{_get_weight_parameter(final_estimator)}"
    return "sample_weight"
