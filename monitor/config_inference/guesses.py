"""The settings that `init` has determined so far, and the error for a setting that it cannot determine."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from monitor.config import ModelConfig, build_standalone_config
from monitor.core import formatting
from monitor.errors import UsageError
from monitor.tasks import get_task
from monitor.tasks.base import Task
from monitor.tasks.settings import TASKS_WITH_CLASSES

# A reason to show the user, and a function that lists the columns to which that reason applies.
Heuristic = tuple[str, Callable[[], Sequence[str]]]

BY_NAME = "by its name"
MAX_LISTED_CANDIDATES = 30
_MAX_CANDIDATE_LENGTH = 40


@dataclass
class Guesses:
    """A model's settings. `reasons` has an entry for each setting that was guessed rather than passed by the user."""

    settings: dict[str, Any]
    reasons: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if isinstance(self.settings.get("score"), dict):
            self.set_default("task", TASKS_WITH_CLASSES[0], "the score has a column for each class")

    @property
    def task(self) -> Task:
        return get_task(self.build_config(["task"]).task)

    def set_default(self, key: str, value: Any, reason: str) -> None:
        """Record a guess, unless `key` is already set."""
        if key not in self.settings:
            self.set_value(key, value, reason)

    def set_value(self, key: str, value: Any, reason: str) -> None:
        self.settings[key], self.reasons[key] = value, reason

    def remove_guess(self, key: str) -> None:
        del self.settings[key], self.reasons[key]

    def is_guessed(self, key: str) -> bool:
        return key in self.reasons

    def select_column(self, key: str, *heuristics: Heuristic) -> None:
        """Set `key`, if unset, by the first heuristic with a candidate. Raise UsageError if it has several."""
        if key in self.settings:
            return
        for reason, list_candidates in heuristics:
            candidates = list_candidates()
            if len(candidates) > 1:
                raise build_ambiguity_error(key, candidates)
            if candidates:
                self.set_value(key, candidates[0], reason)
                return

    def get_settings(self, keys: Iterable[str]) -> dict[str, Any]:
        return {key: self.settings[key] for key in keys if key in self.settings}

    def build_config(self, keys: Iterable[str]) -> ModelConfig:
        """Build a config from the settings `keys` only, since the others may be inconsistent until all are guessed."""
        return build_standalone_config(self.get_settings(keys), "init")


def build_ambiguity_error(key: str, candidates: Iterable[str], cause: str = "") -> UsageError:
    """Build the error that lists the candidates for the setting `key`, and names the option that sets it."""
    quoted = [repr(candidate[:_MAX_CANDIDATE_LENGTH]) for candidate in candidates]
    choices = f": {formatting.format_list(quoted, MAX_LISTED_CANDIDATES, 'or')}" if quoted else ""
    question = f"Which is the {key.replace('_', ' ')}{choices}? Specify it with --{key.replace('_', '-')}."
    return UsageError(f"{cause} {question}".lstrip())
