"""The input of a model's page, and of its row in a summary table."""

from dataclasses import dataclass
from datetime import date

from monitor.schemas.alerts import AlertEvent, AlertRecord
from monitor.schemas.audit import Revision
from monitor.schemas.report import TrendPoint
from monitor.schemas.result import SEVERITY, ResultDocument, Status
from monitor.schemas.status import ModelStatus
from monitor.tasks.settings import TaskName


@dataclass(frozen=True, kw_only=True)
class ModelOverview:
    """A model's state and history, at present or as of a past period."""

    status: ModelStatus
    task: TaskName
    owner: str | None
    description: str | None
    period_states: dict[str, Status]  # the model's status as of each period
    points: tuple[TrendPoint, ...]  # the recent periods, oldest first
    newest_result: ResultDocument | None
    outcomes_result: ResultDocument | None  # that of `status.latest_outcomes`
    scores_arrived_on: date | None  # for the newest period
    alert_records: tuple[AlertRecord, ...]  # oldest first, including the resolved ones
    acknowledgements: dict[str, AlertEvent]  # of `status.alerts`, by key
    revisions: dict[str, tuple[Revision, ...]]  # by period, for the periods that have a sign-off

    @property
    def model(self) -> str:
        return self.status.model

    @property
    def sort_key(self) -> tuple[int, str, str]:
        """Orders models by severity, then those in alert by how long they have been, then by name."""
        since = self.status.since if self.status.alerts else None
        return -SEVERITY[self.status.status], since or "", self.model.casefold()

    def get_point(self, period: str | None) -> TrendPoint | None:
        return next((point for point in self.points if point.period == period), None)
