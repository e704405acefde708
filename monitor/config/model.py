"""The settings of one model."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Discriminator, Field, Tag, model_validator

from monitor.config.dependencies import OPERATIONAL, SOURCES
from monitor.config.field_types import (
    CaseInsensitive,
    CronExpression,
    Cutoff,
    Duration,
    Encoding,
    EnvironmentVariable,
    Label,
    Names,
    Share,
    validate_duration,
    wrap_in_list,
)
from monitor.config.section import ConfigSection
from monitor.core import limits
from monitor.core.bins import normalize_category, normalize_name
from monitor.core.periods import DateOrder, Frequency
from monitor.core.urls import reject_credentials
from monitor.core.windows import count_window_periods, normalize_window
from monitor.tasks.settings import DEFAULT_TASK, TASKS_WITH_CLASSES, UNSUPPORTED_SETTINGS, TaskName

NO_DEADLINE = "never"


def _validate_deadline(value: Any) -> Any:
    return NO_DEADLINE if str(value).strip().lower() == NO_DEADLINE else validate_duration(value)


def _validate_class_columns(columns: dict[str, str]) -> dict[str, str]:
    if not 2 <= len(columns) <= limits.MAX_CLASSES:
        raise ValueError(f"must give the probability columns of 2 to {limits.MAX_CLASSES} classes; got {len(columns)}")
    labels = set(map(normalize_category, columns))
    if None in labels or len(labels) < len(columns):
        raise ValueError("each class must have a label of its own, which is not a word for a missing value")
    if len(set(map(normalize_name, columns.values()))) < len(columns):
        raise ValueError("each class must have a column of its own")
    return columns


Deadline = Annotated[str, BeforeValidator(_validate_deadline)]
Labels = Annotated[tuple[Label, ...], BeforeValidator(wrap_in_list)]
OutcomesList = Annotated[Literal["all", "events"], CaseInsensitive]
Windows = Annotated[tuple[Annotated[str, AfterValidator(normalize_window)], ...], BeforeValidator(wrap_in_list)]
# One column, or the column of each class's probability.
ScoreConfig = Annotated[
    Annotated[str, Tag("<column>")]
    | Annotated[dict[Label, str], AfterValidator(_validate_class_columns), Tag("<classes>")],
    Discriminator(lambda value: "<classes>" if isinstance(value, dict) else "<column>"),
]


class QueryConfig(ConfigSection):
    """A database source. A query that contains `:period`, `:start` or `:end` runs once per period."""

    query: str
    url_env: EnvironmentVariable
    first_period: Label | None = None


SourceConfig = Annotated[
    Annotated[Names, AfterValidator(reject_credentials), Tag("<paths>")] | Annotated[QueryConfig, Tag("<query>")],
    Discriminator(lambda value: "<query>" if isinstance(value, dict | QueryConfig) else "<paths>"),
]


class CheckConfig(ConfigSection):
    """Overrides of one check's policy. An omitted key keeps its default."""

    enabled: bool = True
    amber: Annotated[Share, Field(ge=0)] | None = None
    red: Annotated[Share, Field(ge=0)] | None = None
    floor: float | None = None
    ceiling: float | None = None
    noise_test: bool = True
    sustained: bool = True

    @model_validator(mode="after")
    def _validate_threshold_order(self) -> Self:
        if self.amber is not None and self.red is not None and self.amber > self.red:
            raise ValueError(f"amber must not be above red; got amber={self.amber:g} and red={self.red:g}")
        return self


class BinningConfig(ConfigSection):
    """Explicit bin edges for one column, and special values that each get their own bin."""

    edges: Annotated[tuple[float, ...], Field(max_length=100)] | None = None
    special: Annotated[tuple[float, ...], BeforeValidator(wrap_in_list), Field(max_length=100)] = ()


class CampaignConfig(ConfigSection):
    """The per-customer amounts that convert lift into profit."""

    value: float = Field(gt=0)
    offer_cost: float = Field(ge=0)
    contact_cost: float = Field(ge=0)
    acceptance: Share = Field(gt=0, le=1)


class HorizonConfig(ConfigSection):
    """A further outcome of a model. `ModelConfig.select_horizon` gives the defaults of the omitted keys."""

    model_config = ConfigDict(str_min_length=1)

    outcome: str
    outcome_window: Duration
    outcomes: SourceConfig | None = None
    outcomes_list: OutcomesList | None = None
    event: Label | None = None
    non_event: Labels | None = None
    outcomes_overdue_after: Deadline | None = None
    checks: dict[str, CheckConfig] = Field(default_factory=dict)


class ModelConfig(ConfigSection):
    """One `[models.NAME]` table. The field order is the key order of the settings in result.json."""

    model_config = ConfigDict(str_min_length=1)

    score: ScoreConfig
    outcome: str
    test: SourceConfig
    periods: SourceConfig
    train: SourceConfig | None = None
    validation: SourceConfig | None = None
    outcomes: SourceConfig | None = None

    id: str | None = None
    period_column: str | None = None
    weight: str | None = None
    count: str | None = None
    predicted_label: str | None = None
    treated: str | None = None
    eligible: str | None = None
    grade: str | None = None
    probability: str | None = None
    version_column: str | None = None
    fold: str | None = None
    features: Annotated[Names, Field(max_length=limits.MAX_FEATURES)] | None = None
    segments: Names = ()
    challengers: Names = ()

    task: Annotated[TaskName, CaseInsensitive] = DEFAULT_TASK
    frequency: Annotated[Frequency, CaseInsensitive] = "month"
    event: Label | None = None
    non_event: Labels = ()
    higher_is: Annotated[Literal["event", "non-event"], CaseInsensitive] = "event"
    outcomes_list: OutcomesList = "all"
    outcome_window: Duration | None = None
    horizons: dict[str, HorizonConfig] = Field(default_factory=dict)
    windows: Windows = ()
    date_order: Annotated[DateOrder, CaseInsensitive] | None = None
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None
    encoding: Encoding | None = None

    cutoff: Cutoff | None = None
    beta: Annotated[float, Field(gt=0)] | None = None
    depth: Annotated[Share, Field(gt=0, lt=1)] | None = None
    predictors: Annotated[int, Field(ge=0)] | None = None
    bins: dict[str, BinningConfig] = Field(default_factory=dict)
    campaign: CampaignConfig | None = None
    checks: dict[str, CheckConfig] = Field(default_factory=dict)

    engine: Annotated[Literal["duckdb", "spark"], CaseInsensitive] = "duckdb"
    schedule: CronExpression = "0 6 * * *"
    overdue_after: Deadline | None = None
    outcomes_overdue_after: Deadline | None = None

    owner: str | None = None
    description: str | None = None
    event_name: str | None = None
    currency: str | None = None

    @model_validator(mode="after")
    def _validate_consistency(self) -> Self:
        for key in UNSUPPORTED_SETTINGS[self.task]:
            if getattr(self, key) != ModelConfig.model_fields[key].get_default(call_default_factory=True):
                raise ValueError(f'{key} does not apply where task = "{self.task}"')
        if self.class_columns and not self.has_classes:
            raise ValueError(f'score names a column for each class, which needs task = "{TASKS_WITH_CLASSES[0]}"')
        self._validate_outcome("")
        for name in self.horizons:
            self.select_horizon(name)._validate_outcome(f"horizons.{name}: ")
        if len(set(map(normalize_name, self.outcome_columns))) < len(self.outcome_columns):
            raise ValueError("each horizon must have an outcome column of its own, which is not the model's")
        for window in self.windows:
            if not 2 <= (length := count_window_periods(window, self.frequency)) + 0.1 <= limits.MAX_WINDOW_PERIODS:
                limit = f"2 to {limits.MAX_WINDOW_PERIODS} {self.frequency}s"
                raise ValueError(f"windows: each must span {limit}; got {window!r}, which spans {length:.3g}")
        return self

    def _validate_outcome(self, prefix: str) -> None:
        if self.outcomes is not None and self.id is None:
            raise ValueError(f"{prefix}outcomes are joined on the customer's id, so set id to that column")
        if self.outcomes_list == "events" and self.id is None:
            raise ValueError(f'{prefix}outcomes_list = "events" needs id')
        if self.non_event and self.event is None:
            raise ValueError(f"{prefix}non_event needs event")
        if normalize_name(self.outcome) in map(normalize_name, self.score_columns):
            raise ValueError(f"{prefix}score and outcome must name different columns; got {self.outcome!r} for both")

    @property
    def has_classes(self) -> bool:
        """Whether the outcome is one of several classes."""
        return self.task in TASKS_WITH_CLASSES

    @property
    def class_columns(self) -> dict[str, str]:
        """The column of each class's probability; empty if `score` is one column."""
        return self.score if isinstance(self.score, dict) else {}

    @property
    def score_columns(self) -> tuple[str, ...]:
        return tuple(self.score.values()) if isinstance(self.score, dict) else (self.score,)

    @property
    def score_column(self) -> str:
        """The score's column; the first if each class has one."""
        return self.score_columns[0]

    @property
    def outcome_columns(self) -> tuple[str, ...]:
        """The model's outcome column, followed by those of its horizons."""
        return self.outcome, *(horizon.outcome for horizon in self.horizons.values())

    @property
    def role_columns(self) -> tuple[str, ...]:
        """The columns that have a role of their own, and so are not features by default."""
        names = [self.id, self.period_column, self.weight, self.count, self.treated, self.fold, self.predicted_label]
        names += [self.eligible, self.grade, self.probability, self.version_column]
        return *self.score_columns, *self.outcome_columns, *self.challengers, *filter(None, names)

    def select_horizon(self, name: str) -> Self:
        """Return the settings with the outcome of the horizon `name`; for an empty name, these settings.

        An omitted key keeps the model's value. The exception is a list of events, which holds one outcome only.
        """
        if not name:
            return self
        horizon = self.horizons[name]
        settings: dict[str, Any] = {"horizons": {}, "probability": None, "grade": None, "campaign": None}
        settings |= {"segments": (), "challengers": (), "windows": ()}
        if horizon.outcomes is None and self.outcomes_list == "events":
            settings |= {"outcomes": None, "outcomes_list": "all"}
        if horizon.event is not None:
            settings["non_event"] = ()
        settings |= {key: value for key, value in horizon if value is not None}
        return self.model_copy(update=settings | {"checks": self.checks | horizon.checks})

    def get_binning(self, column: str) -> BinningConfig:
        matches = (binning for name, binning in self.bins.items() if normalize_name(name) == normalize_name(column))
        return next(matches, BinningConfig())

    def get_result_settings(self) -> dict[str, Any]:
        """Return the non-default settings that a result lists. Sources are omitted: a query may name customers."""
        excluded: dict[str, Any] = dict.fromkeys((*SOURCES, "schedule", "engine"), True)
        excluded["horizons"] = {"__all__": set(OPERATIONAL)}
        return self.model_dump(mode="json", exclude_defaults=True, exclude=excluded)

    def get_settings(self, *keys: str) -> dict[str, Any]:
        """Return those of the settings `keys` that differ from their defaults, in the order of `keys`.

        Of each horizon, too, only the settings `keys` are returned.
        """
        included: dict[str, Any] = {key: {"__all__": set(keys)} if key == "horizons" else True for key in keys}
        settings = self.model_dump(mode="json", include=included, exclude_defaults=True)
        return {key: settings[key] for key in keys if key in settings}
