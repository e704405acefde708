"""The input of a committee pack, and the record from which the next pack finds what has changed."""

from dataclasses import dataclass, field
from datetime import datetime

from monitor.core import periods
from monitor.schemas.audit import AuditTrail
from monitor.schemas.overview import ModelOverview
from monitor.schemas.result import Alert, ResultDocument, Status


@dataclass(frozen=True, kw_only=True)
class PackRecord:
    """What a pack says about one model."""

    model: str
    period: str  # the pack's
    issued_at: datetime | None  # None if no pack was issued, and this follows from the present results
    status: Status | None  # None if the model has no data in the period
    alerts: tuple[Alert, ...] = ()
    latest_outcomes: str | None = None
    metrics: dict[str, float | None] = field(default_factory=dict)  # of `latest_outcomes`
    baseline_version: int | None = None
    model_version: str | None = None
    revisions: dict[str, int] = field(default_factory=dict)  # of the reviewed periods with complete outcomes


@dataclass(frozen=True, kw_only=True)
class PackChapter:
    """One model in a pack. Nothing in it is from a later period than the pack's."""

    overview: ModelOverview
    frequency: periods.Frequency
    periods: tuple[str, ...]  # the model's periods within the pack's that have a result
    missing_periods: tuple[str, ...]  # those that have ended and have none
    outcome_periods: dict[str, tuple[str, ...]]  # the latest with usable outcomes, by horizon; "" is the model's own
    results: tuple[ResultDocument, ...]  # of the reviewed periods, which are `periods` and `outcome_periods`
    trails: dict[str, AuditTrail]  # of the reviewed periods, and of those signed or revised since `previous`
    record: PackRecord
    previous: PackRecord | None  # None for a model that began in this period

    @property
    def model(self) -> str:
        return self.overview.model


@dataclass(frozen=True, kw_only=True)
class Pack:
    period: str
    issued_at: datetime
    chapters: tuple[PackChapter, ...]  # the worst first, and those without data last
    removed: tuple[PackRecord, ...]  # the models of the last pack that are no longer in the config

    @property
    def has_ended(self) -> bool:
        return periods.get_end_date(self.period) <= self.issued_at.date()
