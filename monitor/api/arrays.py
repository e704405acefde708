"""Conversion and validation of array-like arguments, by the same rules as file columns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.config import ModelConfig
from monitor.core import formatting
from monitor.core.bins import normalize_category
from monitor.core.summary import FloatArray
from monitor.errors import UsageError
from monitor.sources.selection import get_outcome_labels

BoolArray = NDArray[np.bool_]

_MAX_LISTED_LABELS = 6


def convert_to_vector(values: Any, name: str, expected_length: int | None = None) -> NDArray[Any]:
    """Return the argument `name` as a one-dimensional array. Masked values become None."""
    is_masked = isinstance(values, np.ma.MaskedArray)
    array = np.array(values.tolist(), dtype=object) if is_masked else np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        hint = ' From predict_proba, pass the event\'s column, [:, 1], or task="multiclass".' if name == "score" else ""
        raise UsageError(f"{name} must be one-dimensional; got shape {array.shape}.{hint}")
    if expected_length is not None and len(array) != expected_length:
        raise UsageError(f"{name} must have one value per row ({expected_length:,}); got {len(array):,} values.")
    return array


def convert_to_floats(array: NDArray[Any], name: str) -> FloatArray:
    """Return the argument `name` as float64, with NaN for missing values."""
    if array.dtype.kind not in "biuf":
        import pandas as pd

        array = np.where(pd.isna(array), np.nan, array.astype(object))
    try:
        return np.asarray(array, dtype=float)
    except (TypeError, ValueError) as error:
        raise UsageError(f"{name} must be numeric; {error}.") from error


def parse_weights(weight: Any, row_count: int) -> FloatArray:
    weights = convert_to_floats(convert_to_vector(weight, "weight", row_count), "weight")
    reject_values(weights, (weights < 0) | np.isinf(weights), "weight must be finite and non-negative")
    return weights


def parse_classes(outcomes: NDArray[Any], name: str, model: ModelConfig) -> tuple[BoolArray, BoolArray]:
    """Return the masks of events and of non-events in the argument `name`. A missing outcome is in neither."""
    event_labels, non_event_labels = get_outcome_labels(model)
    if outcomes.dtype.kind in "biuf" and {"0", "1"} <= {*event_labels, *non_event_labels}:
        is_one, is_zero = outcomes == 1, outcomes == 0
        if np.count_nonzero(is_one) + np.count_nonzero(is_zero) == len(outcomes):
            return (is_one, is_zero) if "1" in event_labels else (is_zero, is_one)
    import pandas as pd

    codes, distinct_values = pd.factorize(outcomes)
    # The last entry is for missing values, which factorize encodes as -1.
    labels = [*(normalize_category(str(value)) for value in distinct_values), None]
    other_labels = {label for label in labels if label is not None and label not in event_labels}
    if not other_labels <= set(non_event_labels) and (model.event is None or len(other_labels) > 1):
        listed = formatting.format_list(sorted(repr(label) for label in set(labels) if label), _MAX_LISTED_LABELS)
        raise UsageError(
            f"{name} must have two values, one of which is the event; got {listed} with event={model.event!r}. "
            'Pass event= unless the values are 0/1, true/false or yes/no. For amounts, pass task="regression".'
        )
    is_event_label = np.array([label in event_labels for label in labels])
    is_other_label = np.array([label in other_labels for label in labels])
    return is_event_label[codes], is_other_label[codes]


def reject_values(values: NDArray[Any], is_invalid: BoolArray, constraint: str) -> None:
    """Raise UsageError with `constraint` and the first of `values` for which `is_invalid` is true, if any."""
    if is_invalid.any():
        index = is_invalid.argmax()
        raise UsageError(f"{constraint}; got {values[index]} at index {index}.")


def validate_alignment(**arguments: Any) -> None:
    """Reject pandas arguments whose indexes are permutations of each other, since values are paired by position."""
    indexes = [(name, argument.index) for name, argument in arguments.items() if hasattr(argument, "iloc")]
    for name, index in indexes[1:]:
        first_name, first_index = indexes[0]
        if len(index) == len(first_index) and not index.equals(first_index) and index.isin(first_index).all():
            raise UsageError(
                f"{first_name} and {name} must be in the same order; got the same index in different orders. "
                "Align them with .reindex, or pass .to_numpy() to pair them by position."
            )
