"""Validation and parsing of the arguments of `develop`."""

from typing import Any, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import is_classifier, is_regressor

from monitor.api import arrays
from monitor.config import build_standalone_config
from monitor.core.limits import MAX_CLASSES
from monitor.development.fitting import is_search
from monitor.development.splitting import ValidationMethod
from monitor.errors import UsageError, suggest_closest


def validate_method(method: str, groups: Any, time: Any) -> None:
    methods = get_args(ValidationMethod)
    if method not in methods:
        suggestion = suggest_closest(method, methods)
        raise UsageError(f"method must be one of {', '.join(methods)}; got {method!r}. {suggestion}".rstrip())
    if method == "chronological" and time is None:
        raise UsageError('time is required for method="chronological"; got None.')
    if method != "chronological" and time is not None:
        raise UsageError(f'time requires method="chronological"; got method={method!r}.')
    if time is not None and groups is not None:
        raise UsageError('groups must be None for method="chronological", which splits by time only.')


def validate_estimator(estimator: Any, method: ValidationMethod) -> None:
    is_estimator = hasattr(estimator, "get_params") and not isinstance(estimator, type)
    type_name = type(estimator).__name__
    if not is_estimator or not (is_classifier(estimator) or is_regressor(estimator)):
        raise UsageError(
            "estimator must be an instance of a scikit-learn classifier or regressor, or of a pipeline or search "
            f"that ends in one; got {type_name}."
        )
    if is_search(estimator) and not estimator.refit:
        raise UsageError(f"estimator must refit its best model to score with it; got refit={estimator.refit!r}.")
    if method == "nested" and not any(key.rpartition("__")[2] == "cv" for key in estimator.get_params()):
        raise UsageError(
            f'estimator must contain a search, such as GridSearchCV, for method="nested"; got {type_name}. '
            'Without a search, use method="k-fold".'
        )


def validate_sizes(method: ValidationMethod, test_size: float, validation_size: float) -> None:
    if not 0 < test_size < 1:
        raise UsageError(f"test_size must be in (0, 1), such as 0.3; got {test_size}.")
    if method == "train-validation-test" and not 0 < validation_size < 1 - test_size:
        raise UsageError(
            f"validation_size must be in (0, 1 - test_size); got {validation_size} with test_size={test_size}."
        )


def parse_column(values: Any, parameter: str, row_count: int, default_name: str = "") -> "pd.Series[Any]":
    """Return the argument `parameter` as a Series without missing values. A Series keeps its name."""
    array = arrays.convert_to_vector(values, parameter, row_count)
    is_missing = pd.isna(array)
    arrays.reject_values(array, is_missing, f"{parameter} must have no missing values, but has {is_missing.sum():,}")
    column: pd.Series[Any] = pd.Series(array, name=getattr(values, "name", None) or default_name)
    return column.infer_objects()


def parse_classes(outcomes: NDArray[Any]) -> tuple[Any, ...]:
    """Return the sorted labels of `outcomes` if there are more than two; otherwise nothing."""
    labels = pd.Series(outcomes).drop_duplicates().sort_values().tolist()
    if len(labels) > MAX_CLASSES:
        raise UsageError(f"y must have at most {MAX_CLASSES} labels for a classifier; got {len(labels):,}.")
    return tuple(labels) if len(labels) > 2 else ()


def parse_event_mask(outcomes: NDArray[Any], event: Any) -> arrays.BoolArray:
    model = build_standalone_config({"event": None if event is None else str(event)}, "develop")
    is_event, _ = arrays.parse_classes(outcomes, "y", model)
    label_count, event_count = len(pd.unique(outcomes)), np.count_nonzero(is_event)
    if label_count != 2 or not 2 <= event_count <= len(outcomes) - 2:
        raise UsageError(
            "y must have two labels, the event and one other, each in at least two rows; "
            f"got {label_count} label(s), with the event in {event_count:,} of {len(outcomes):,} rows."
        )
    return is_event


def parse_group_codes(groups: Any, row_count: int) -> NDArray[np.intp]:
    return pd.factorize(parse_column(groups, "groups", row_count))[0]


def parse_time_ranks(time: Any, row_count: int) -> NDArray[np.intp]:
    """Return the dense rank of each row's time."""
    times = parse_column(time, "time", row_count)
    if pd.api.types.infer_dtype(times) == "string":
        texts, times = times.to_numpy(), pd.to_datetime(times, format="ISO8601", utc=True, errors="coerce")
        constraint = "time must be ISO 8601 text, such as 2026-03-31, or be converted with pd.to_datetime"
        arrays.reject_values(texts, times.isna().to_numpy(), constraint)
    return pd.factorize(times, sort=True)[0]
