"""The status of periods and models, as `monitor status --json` and `monitor history --json` give it."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from monitor.schemas.result import Alert, Evidence, OutcomeState, ResultDocument, Status

AlertTransition = Literal["opened", "escalated", "eased", "acknowledged", "resolved"]
RevisionCause = Literal["data", "outcomes", "baseline", "policy"]


@dataclass(frozen=True)
class Arrival:
    """A period's first measurement, or a change of its outcome coverage."""

    period: str
    arrived_on: date
    coverage: float


@dataclass(frozen=True)
class PeriodStatus:
    """A period's status and alerts, without its figures."""

    model: str
    period: str
    status: Status
    outcomes: OutcomeState
    headline: str
    alerts: tuple[Alert, ...]
    assessed: tuple[str, ...]
    evidence: Evidence = "usable"
    horizons: dict[str, "PeriodStatus"] = field(default_factory=dict)
    model_version: str | None = None

    @property
    def awaits_outcomes(self) -> bool:
        """Whether the model's own outcomes or those of a horizon are incomplete."""
        return any(each.outcomes != "complete" for each in (self, *self.horizons.values()))

    @property
    def has_verdict(self) -> bool:
        return self.outcomes == "complete" and self.evidence == "usable"

    @classmethod
    def from_result(cls, result: ResultDocument) -> "PeriodStatus":
        return cls(
            model=result.model,
            period=result.period,
            status=result.status,
            outcomes=result.outcomes,
            headline=result.headline,
            alerts=result.alerts,
            assessed=result.assessed,
            evidence=result.evidence,
            horizons={name: cls.from_result(each) for name, each in result.horizons.items()},
            model_version=result.model_version,
        )


@dataclass(frozen=True, kw_only=True)
class ModelState:
    """A model's status across its periods, with the evidence for it."""

    status: Status
    headline: str  # "Status: reason"
    headline_period: str | None = None  # the period whose result `headline` quotes
    since: str | None = None  # the first period of this status; None if no period explains it, as for a failed job
    latest_outcomes: str | None = None  # the newest period whose outcomes are complete and usable
    awaited: tuple[str, ...] = ()  # the later periods whose outcomes are incomplete
    summary: str = ""  # the status and the three fields above, as one sentence


@dataclass(frozen=True, kw_only=True)
class ModelStatus(ModelState):
    """A model's current state, with its periods and unresolved alerts."""

    model: str
    periods: tuple[PeriodStatus, ...]  # oldest first
    alerts: tuple[Alert, ...]  # unresolved, the worst first
    undelivered: tuple[str, ...]
    rejected_recipients: tuple[str, ...] = ()  # those that the newest notification never reached, each with the reason

    def __repr__(self) -> str:
        counts = f"periods={len(self.periods)}, alerts={len(self.alerts)}"
        return f"ModelStatus(model={self.model!r}, headline={self.headline!r}, {counts})"
