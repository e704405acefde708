"""The names of stored columns that several layers share. No user-supplied text appears in one."""

import re

from monitor.core.serialization import compute_digest

ELIGIBLE_COLUMN = "eligible"
MODEL_VERSION_COLUMN = "model_version"
PREDICTED_CLASS_COLUMN = "predicted_class"

_OUTCOME_COLUMN = "outcome"
_DIGEST_LENGTH = 12


def get_horizon_column(outcome: str, event: str | None) -> str:
    """Return the name under which a horizon's outcome is stored. Other settings give another name."""
    return f"{_OUTCOME_COLUMN}_{compute_digest(outcome.casefold(), event)[:_DIGEST_LENGTH]}"


def is_outcome_column(name: str) -> bool:
    """Return whether the stored column `name` holds the outcome of the model or of one of its horizons."""
    return name.startswith(_OUTCOME_COLUMN)


def get_class_key(label: str) -> str:
    """Return a class's label as it is stored: in lower case, and with 1.0 as 1."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", label.strip().lower())
