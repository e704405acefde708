"""What one message says about one model: its present state, and its pending notifications merged into one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from monitor.alerts.lifecycle import select_leading_period
from monitor.alerts.state import StateHistory
from monitor.config import Config
from monitor.schemas.report import Notification, ReportData
from monitor.schemas.result import Alert, ResultDocument, get_worst_status
from monitor.schemas.status import ModelState, PeriodStatus
from monitor.store import Store


@dataclass(frozen=True, kw_only=True)
class ModelUpdate:
    notification: Notification
    state: ModelState
    # What `state.headline` quotes: a period's result, or else an alert about a source or a run.
    headline_result: ResultDocument | None = None
    headline_problem: Alert | None = None
    reports: tuple[ReportData, ...] = ()  # of all merged notifications, the leading one first
    owner: str | None = None

    @property
    def model(self) -> str:
        return self.notification.model

    @property
    def recommendation(self) -> str:
        """What to do about the state."""
        if self.headline_result:
            return self.headline_result.diagnosis.recommendation
        return self.headline_problem.advice if self.headline_problem else ""

    @property
    def other_problems(self) -> list[Alert]:
        """The new problems that the state's headline does not already give."""
        return [problem for problem in self.notification.problems if problem != self.headline_problem]

    @property
    def tabulated_result(self) -> ResultDocument | None:
        """The result whose figures are shown. Estimates never replace the measured figures of an unresolved alert."""
        if (report := self.notification.report) is None:
            return None
        measured = self.headline_result
        if measured and measured.alerts and measured.outcomes == "complete" and report.result.outcomes != "complete":
            return measured
        return report.result


def read_update(config: Config, store: Store, notifications: Sequence[Notification]) -> ModelUpdate:
    """Merge one model's `notifications`, which come oldest first, and add its state at the time of sending."""
    model = notifications[0].model
    records = store.alerts.list_alerts(model)
    alerts = [record.alert for record in records]
    # The newest alert comes first, so that a new problem becomes the headline.
    state = StateHistory(store.results.list_statuses(model)).get_current_state(alerts[::-1])
    notification = _merge_notifications(notifications, {record.period for record in records if record.period})
    reports = [pending.report for pending in reversed(notifications) if pending.report]
    headline_problem = next((alert for alert in reversed(alerts) if alert.level == state.status), None)
    return ModelUpdate(
        notification=notification,
        state=state,
        headline_result=store.results.get_result(model, state.headline_period) if state.headline_period else None,
        headline_problem=None if state.headline_period else headline_problem,
        reports=tuple(sorted(reports, key=lambda report: report is not notification.report)),
        owner=config.models[model].owner,
    )


def build_failure_update(config: Config, notification: Notification) -> ModelUpdate:
    """Return the update for a run that could not start, whose state cannot be read from the store."""
    problem = notification.problems[0]
    state = ModelState(status="red", headline=f"Red: {problem.message}", summary="Red; the latest run could not start.")
    owner = config.models[notification.model].owner
    return ModelUpdate(notification=notification, state=state, headline_problem=problem, owner=owner)


def _merge_notifications(notifications: Sequence[Notification], alerting_periods: set[str]) -> Notification:
    by_period = {pending.report.result.period: pending for pending in notifications if pending.report}
    statuses = {status.period: status for pending in notifications for status in pending.others}
    for period, pending in by_period.items():
        assert pending.report is not None
        statuses[period] = PeriodStatus.from_result(pending.report.result)
    leading = notifications[0]
    if by_period:
        candidates = [statuses[period] for period in sorted(by_period)]
        leading = by_period[statuses.pop(select_leading_period(candidates, alerting_periods).period).period]
    problems = {problem.key: problem for pending in notifications for problem in pending.problems}
    return replace(
        leading,
        status=get_worst_status(pending.status for pending in notifications),
        others=tuple(statuses[period] for period in sorted(statuses)),
        problems=tuple(sorted(problems.values(), key=lambda problem: problem.level != "red")),
    )
