"""The types of a check: its declaration, thresholds and results. Importing this module does not load numpy."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, get_args

from monitor.config import CheckConfig
from monitor.schemas.result import Alert, CheckStatus, Level, Note
from monitor.tasks.settings import TaskName

if TYPE_CHECKING:
    from monitor.checks.context import CheckContext

# The probability that one check fires on a healthy period. A check on many features or segments divides
# FAMILY_ALPHA among them. The total stays under 2%, which benchmarks/alert_quality.py measures.
SINGLE_PERIOD_ALPHA = 0.002
FAMILY_ALPHA = 0.001

# The relative degradation at which a metric is amber by default.
MATERIAL_DEGRADATION = 0.10

# Keeps floating-point error from deciding a value that equals its threshold.
_THRESHOLD_TOLERANCE = 1e-12

# Categories run in this order. The diagnosis chooses its advice by category.
Category = Literal[
    "data",  # the export is incomplete or wrong
    "leakage",  # the outcome was known when the scores were computed
    "performance",  # a metric of the whole period has degraded
    "calibration",  # the same scores have different outcomes
    "subgroup",  # one score band or segment has degraded
    "feed",  # a feature's values are broken
    "drift",  # a distribution has shifted
]

# What an alert makes unreliable: the performance verdict, the drift verdict, or the resolution of any earlier alert.
InvalidationScope = Literal["performance", "drift", "resolution"]


@dataclass(frozen=True)
class CheckThresholds:
    """The settings of one check. `amber` and `red` are the effect sizes at which it reaches those levels."""

    amber: float | None = None
    red: float | None = None
    enabled: bool = True
    floor: float | None = None
    ceiling: float | None = None
    noise_test: bool = True
    sustained: bool = True
    alpha: float = SINGLE_PERIOD_ALPHA  # of a metric's significance test
    configured_levels: frozenset[Level] = frozenset()  # the levels whose threshold the config sets

    def apply_config(self, config: CheckConfig) -> Self:
        """Override these defaults. If `config.amber` reaches the default `red`, scale `red` in proportion."""
        levels = frozenset(level for level in get_args(Level) if getattr(config, level) is not None)
        thresholds = replace(self, configured_levels=levels, **config.model_dump(exclude_none=True))
        if config.red is None and config.amber is not None and self.red is not None and config.amber >= self.red:
            return replace(thresholds, red=config.amber * self.red / self.amber if self.amber else None)
        return thresholds

    def get_sequential_threshold(self) -> float | None:
        """Return the smallest effect size that raises an alert; None if evidence is not to be accumulated."""
        if not (self.enabled and self.sustained and self.noise_test):
            return None
        return self.red if self.amber is None else self.amber

    def classify_severity(self, effect_size: float, is_significant: bool = True) -> Level | None:
        """Return the level of the alert that `effect_size` raises; None if it raises none."""
        if not self.enabled or (self.noise_test and not is_significant):
            return None
        if self.red is not None and effect_size >= self.red - _THRESHOLD_TOLERANCE:
            return "red"
        return "amber" if self.amber is not None and effect_size >= self.amber - _THRESHOLD_TOLERANCE else None

    def classify_effect(self, effect_size: float | None, is_significant: bool = True) -> CheckStatus:
        """Return the status for `effect_size`, which is None where there is no effect."""
        if effect_size is None or not self.classify_severity(effect_size):
            return "green"
        return self.classify_severity(effect_size, is_significant) or "noise"

    def is_configured(self, status: CheckStatus) -> bool:
        """Return whether an effect with `status` has reached a threshold that the config sets."""
        return status in self.configured_levels or (status == "red" and "amber" in self.configured_levels)

    def classify_condition(self, is_present: bool, is_significant: bool = True) -> CheckStatus:
        """Return the status for a fault that has no size."""
        return self.classify_effect(1 if is_present else None, is_significant)


@dataclass(frozen=True)
class CheckResult:
    """What a check found for the period, or for one subject in it.

    Attributes
    ----------
    status
        An amber or red result raises an alert, if it has a `code`.
    code
        The key of the formatter in `Check.formatters`.
    values
        The keyword arguments of that formatter.
    subject
        The feature or segment; None for the whole period.
    is_conclusive
        Whether the result replaces earlier alerts: those on `subject`, or without one, all of this check.
    is_note
        Whether to report a note, which does not set the period's status, instead of an alert.
    """

    status: CheckStatus
    code: str | None = None
    values: Mapping[str, Any] = field(default_factory=dict)
    subject: str | None = None
    is_conclusive: bool = True
    is_note: bool = False

    @property
    def level(self) -> Level | None:
        return self.status if self.status == "amber" or self.status == "red" else None

    @property
    def is_alert(self) -> bool:
        return self.level is not None and self.code is not None and not self.is_note

    @property
    def reading(self) -> CheckStatus:
        """The status to show in a table, where a note must not look like an alert."""
        return "noted" if self.is_note and self.level else self.status


class Message(NamedTuple):
    text: str
    advice: str = ""  # what to look at next
    recommendation: str = (
        ""  # for a fault of the input, replaces the diagnosis's general recommendation to fix the feed
    )


CheckFunction = Callable[["CheckContext", CheckThresholds], Iterable[CheckResult]]
Formatter = Callable[..., Message]


@dataclass(frozen=True)
class Check:
    """The declaration of a check. See `registry.register_check` for the fields."""

    name: str
    category: Category
    thresholds: CheckThresholds
    formatters: Mapping[str, Formatter]
    run: CheckFunction
    tasks: Collection[TaskName] | None = None
    invalidates: Collection[InvalidationScope] = ()
    invalidates_from: Level = "amber"
    priority: int = 0
    uses_score_level: bool = False


@dataclass(frozen=True, kw_only=True)
class Finding(CheckResult):
    """A `CheckResult` with the check that returned it."""

    check: Check

    def invalidates(self, scope: InvalidationScope) -> bool:
        return self.is_alert and scope in self.check.invalidates and self.status in (self.check.invalidates_from, "red")

    def format_message(self) -> Message:
        assert self.code is not None
        return self.check.formatters[self.code](**self.values)

    def to_alert(self) -> Alert:
        assert self.level is not None
        message = self.format_message()
        return Alert(self.check.name, self.level, message.text, message.advice, self.subject)

    def to_note(self) -> Note:
        return Note(self.check.name, self.format_message().text, self.subject)
