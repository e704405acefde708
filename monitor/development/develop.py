"""Fitting and validation of an estimator by a chosen method."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.utils.parallel import Parallel, delayed

from monitor.api import arrays
from monitor.development import arguments
from monitor.development.fitting import Fitter
from monitor.development.leakage import reject_prefitted
from monitor.development.result import Development
from monitor.development.samples import DevelopmentData, ScoredSample, pool_samples
from monitor.development.splitting import RowIndices, Split, Splitter, ValidationMethod
from monitor.errors import UsageError
from monitor.metrics.registry import list_key_metrics


def develop(
    estimator: Any,
    X: Any,  # noqa: N803
    y: Any,
    *,
    method: ValidationMethod = "holdout",
    test_size: float = 0.3,
    validation_size: float = 0.2,
    folds: int = 5,
    rounds: int = 50,
    groups: Any = None,
    time: Any = None,
    ids: Any = None,
    weight: Any = None,
    fit_weighted: bool = True,
    event: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
    allow_prefitted: bool = False,
) -> Development:
    """Fit clones of an estimator, and evaluate them on held-out rows.

    Parameters
    ----------
    estimator : estimator
        A scikit-learn classifier or regressor, or a pipeline or search that ends in one. It is not modified.
    X : array-like of shape (n_rows, n_features)
        The features, before any preprocessing that is fitted on data.
    y : array-like of shape (n_rows,)
        The outcomes, without missing values. More than two labels make a classifier a multiclass model.
    method : str, default "holdout"
        How the test sample is obtained:

        - "holdout": a random `test_size` of the rows.
        - "train-validation-test": the same, and a search is tuned on a further `validation_size` of the rows.
        - "chronological": the latest `test_size` of the rows by `time`.
        - "k-fold": the out-of-fold scores of all rows.
        - "nested": the same, for a search, which is repeated in each fold.
        - "leave-one-out": each row, scored by a model fitted without it. At most 5,000 rows.
        - "bootstrap": one out-of-bag score per row.

        The first three return the model fitted on the training rows; the others refit it on all rows.
    test_size, validation_size : float, default 0.3 and 0.2
        The shares of all rows in the test and validation samples.
    folds, rounds : int, default 5 and 50
        The numbers of cross-validation folds and of bootstrap rounds.
    groups : array-like of shape (n_rows,), optional
        Group labels. No group is on both sides of a split. Not for "chronological" or "leave-one-out".
    time : array-like of shape (n_rows,), optional
        Dates, numbers or ISO 8601 strings. Required for "chronological", and only valid there.
    ids : array-like of shape (n_rows,), optional
        Customer ids, saved with the samples. Repeated ids serve as `groups` if neither `groups` nor `time` is given.
    weight : array-like of shape (n_rows,), optional
        Finite, non-negative sample weights.
    fit_weighted : bool, default True
        Whether `weight` applies to the fit of the final estimator as well as to the metrics.
    event : str, int or bool, optional
        The label of the event. Required unless the labels are 0/1, true/false or yes/no.
    seed : int, default 0
        The seed of the splits, and of every `random_state` that `estimator` leaves unset.
    n_jobs : int, optional
        The number of folds or rounds to fit in parallel, as in scikit-learn.
    allow_prefitted : bool, default False
        Whether to accept frozen components. Safe only if they were fitted on none of the customers in `X`.

    Returns
    -------
    Development
        The final model and the evaluation of each sample. `Development.save` writes them as a baseline.

    Raises
    ------
    MonitorError
        If an argument is invalid, or a split leaves only one class.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> import monitor
    >>> X, y = make_classification(200, random_state=0)
    >>> development = monitor.develop(LogisticRegression(), X, y, test_size=0.25)
    >>> development.train.rows, development.test.rows
    (150, 50)
    """
    arguments.validate_method(method, groups, time)
    arguments.validate_estimator(estimator, method)
    arguments.validate_sizes(method, test_size, validation_size)
    if not allow_prefitted:
        reject_prefitted(estimator)
    arrays.validate_alignment(X=X, y=y, groups=groups, time=time, ids=ids, weight=weight)

    row_count = X.shape[0] if hasattr(X, "shape") else len(X)
    columns = {"outcome": arguments.parse_column(y, "y", row_count, default_name="outcome")}
    if ids is not None:
        columns["id"] = arguments.parse_column(ids, "ids", row_count, default_name="id")
        if groups is None and time is None and not columns["id"].is_unique:
            groups = ids
    weights = None
    if weight is not None:
        columns["weight"] = arguments.parse_column(weight, "weight", row_count, default_name="sample_weight")
        weights = arrays.parse_weights(columns["weight"], row_count)
    outcomes = columns["outcome"].to_numpy()
    classes = arguments.parse_classes(outcomes) if is_classifier(estimator) and event is None else ()
    if classes:
        class_codes, event_label, settings = np.searchsorted(classes, outcomes), None, {"task": "multiclass"}
    elif is_classifier(estimator):
        is_event = arguments.parse_event_mask(outcomes, event)
        class_codes, event_label = is_event.astype(np.intp), outcomes[is_event][0]
        settings = {} if event is None else {"event": event}
    else:
        class_codes, event_label, settings = None, None, {"task": "regression"}

    group_codes = None if groups is None else arguments.parse_group_codes(groups, row_count)
    time_ranks = None if time is None else arguments.parse_time_ranks(time, row_count)
    splitter = Splitter(row_count, class_codes, group_codes, time_ranks, seed)
    fitter = Fitter(estimator, X, outcomes, event_label, weights if fit_weighted else None, splitter, classes)
    if method in ("holdout", "train-validation-test", "chronological"):
        model, samples = _fit_single_split(fitter, method, test_size, validation_size)
        fold_samples = []
    else:
        held_out_samples = _score_splits(fitter, _create_splits(splitter, method, folds, rounds), n_jobs)
        model = fitter.fit_model(splitter.all_indices)
        samples = {
            "test": pool_samples(held_out_samples, seed, include_folds=method in ("k-fold", "nested")),
            "train": _score_rows(fitter, model, splitter.all_indices),
        }
        fold_samples = [] if method == "leave-one-out" else held_out_samples
    if class_codes is not None:
        _validate_test_classes(class_codes[samples["test"].indices])
    return _build_development(method, model, DevelopmentData(X, columns, settings, classes), samples, fold_samples)


def _fit_single_split(
    fitter: Fitter, method: ValidationMethod, test_size: float, validation_size: float
) -> tuple[Any, dict[str, ScoredSample]]:
    """Return the model fitted on the training rows, and its scored samples by role."""
    splitter = fitter.splitter
    if method == "chronological":
        train, test = splitter.split_chronologically(test_size)
    else:
        train, test = splitter.split_holdout(splitter.all_indices, test_size)
    if method == "train-validation-test":
        # Rounded, since scikit-learn takes the ceiling of the row count and a floating-point error could add a row.
        train, validation = splitter.split_holdout(train, round(validation_size / (1 - test_size), 12))
        model = fitter.fit_tuned_model(train, validation)
        indices_by_role = {"test": test, "train": train, "validation": validation}
    else:
        model = fitter.fit_model(train)
        indices_by_role = {"test": test, "train": train}
    return model, {role: _score_rows(fitter, model, indices) for role, indices in indices_by_role.items()}


def _create_splits(splitter: Splitter, method: ValidationMethod, fold_count: int, round_count: int) -> list[Split]:
    for parameter, value in (("folds", fold_count), ("rounds", round_count)):
        if value < 2:
            raise UsageError(f"{parameter} must be at least 2; got {value}.")
    if method == "leave-one-out":
        return splitter.split_leave_one_out()
    return splitter.split_bootstrap(round_count) if method == "bootstrap" else splitter.split_k_fold(fold_count)


def _score_splits(fitter: Fitter, splits: Sequence[Split], n_jobs: int | None) -> list[ScoredSample]:
    scores_by_split = Parallel(n_jobs=n_jobs)(delayed(fitter.score_split)(split) for split in splits)
    return [ScoredSample(split.test, scores) for split, scores in zip(splits, scores_by_split, strict=True)]


def _score_rows(fitter: Fitter, model: Any, indices: RowIndices) -> ScoredSample:
    return ScoredSample(indices, fitter.predict_scores(model, indices))


def _validate_test_classes(class_codes: NDArray[np.intp]) -> None:
    if len(np.unique(class_codes)) < 2:
        raise UsageError(
            f"The test sample must have both classes; got one class in {len(class_codes):,} rows. "
            "Increase test_size, or use another method."
        )


def _build_development(
    method: ValidationMethod,
    model: Any,
    data: DevelopmentData,
    samples: dict[str, ScoredSample],
    fold_samples: Sequence[ScoredSample],
) -> Development:
    evaluations = {role: data.evaluate_sample(sample) for role, sample in samples.items()}
    fold_metrics = (data.evaluate_sample(sample).metrics for sample in fold_samples)
    records = [
        {name: metrics[name].value for name in list_key_metrics() if name in metrics} for metrics in fold_metrics
    ]
    folds = pd.DataFrame(records, index=pd.RangeIndex(1, len(records) + 1, name="fold"), dtype=float)
    return Development(
        method, model, evaluations["test"], evaluations["train"], evaluations.get("validation"), folds, data, samples
    )
