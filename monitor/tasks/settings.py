"""The task names, and the settings that each task rejects. Lower layers import this, so it has no dependencies."""

from typing import Final, Literal

TaskName = Literal["binary", "regression", "multiclass"]

DEFAULT_TASK: Final = "binary"
# The tasks whose outcome is one of several classes, and those whose model gives one ordered score.
TASKS_WITH_CLASSES: tuple[TaskName, ...] = ("multiclass",)
TASKS_WITH_SCORE: tuple[TaskName, ...] = ("binary", "regression")

# fmt: off
_BINARY_SETTINGS = (
    "event", "cutoff", "beta", "depth", "campaign", "challengers", "higher_is", "outcomes_list", "predicted_label",
    "grade", "probability",
)
# fmt: on
UNSUPPORTED_SETTINGS: dict[TaskName, tuple[str, ...]] = {
    "binary": (),
    "regression": _BINARY_SETTINGS,
    "multiclass": (*_BINARY_SETTINGS, "non_event", "treated", "predictors", "horizons"),
}
