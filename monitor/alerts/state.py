"""A model's state: its status across periods, since when, and on which outcomes it rests."""

from collections.abc import Collection, Mapping, Sequence

from monitor.alerts.lifecycle import find_active_alerts
from monitor.core.formatting import format_list
from monitor.core.periods import PERIODS_PER_YEAR, format_period, format_period_range, get_frequency
from monitor.schemas.result import Alert, Status, get_worst_status
from monitor.schemas.status import ModelState, ModelStatus, PeriodStatus

# The subject of these alerts is the period that is overdue.
OVERDUE_CHECKS = ("overdue_file", "overdue_outcomes")


def build_model_status(
    model: str, periods: tuple[PeriodStatus, ...], alerts: tuple[Alert, ...], undelivered: tuple[str, ...]
) -> ModelStatus:
    """Return the model's current status. `periods` come oldest first, and the unresolved `alerts` worst first."""
    state = StateHistory(periods).get_current_state(alerts)
    return ModelStatus(**vars(state), model=model, periods=periods, alerts=alerts, undelivered=undelivered)


class StateHistory:
    """The state of a model as of each of its `periods`, which come oldest first."""

    def __init__(self, periods: Sequence[PeriodStatus]) -> None:
        self._periods = periods
        self._indices = {period.period: index for index, period in enumerate(periods)}
        self._alerts: list[tuple[Alert, ...]] = []
        self._statuses: list[Status] = []
        self._first_periods: list[str] = []  # of each period's run of equal statuses; red does not end an amber run
        start, run_starts = 0, dict[Status, str]()
        for end in range(1, len(periods) + 1):
            active = find_active_alerts(periods[start:end]).values()
            # Periods before the oldest active alert cannot hold a later active one, so the loop stays linear.
            start = min((self._indices[period] for _, period in active), default=end)
            self._alerts.append(tuple(sorted((alert for alert, _ in active), key=lambda alert: alert.level != "red")))
            status = _compute_status(periods[:end], self._alerts[-1])
            running: tuple[Status, ...] = ("red", "amber") if status == "red" else (status,)
            run_starts = {each: run_starts.get(each, periods[end - 1].period) for each in running}
            self._first_periods.append(run_starts[status])
            self._statuses.append(status)

    def get_statuses(self) -> dict[str, Status]:
        return dict(zip(self._indices, self._statuses, strict=True))

    def get_alerts(self, period: str) -> tuple[Alert, ...]:
        """Return the alerts that are active as of `period`, the worst first."""
        return self._alerts[self._indices[period]]

    def get_state(self, period: str) -> ModelState:
        """Return the state that follows from `period` and those before it."""
        index = self._indices[period]
        return self._build_state(self._periods[: index + 1], self._alerts[index])

    def get_current_state(self, alerts: Sequence[Alert]) -> ModelState:
        """Return the state with the unresolved `alerts`, which include those about the model's sources and runs."""
        return self._build_state(self._periods, alerts)

    def _build_state(self, periods: Sequence[PeriodStatus], alerts: Sequence[Alert]) -> ModelState:
        status = _compute_status(periods, alerts)
        if periods and self._statuses[len(periods) - 1] == status:
            since: str | None = self._first_periods[len(periods) - 1]
        else:
            overdue = (alert.subject for alert in alerts if alert.check in OVERDUE_CHECKS and alert.level == status)
            since = min(filter(None, overdue), default=None)
        latest_outcomes = next((period.period for period in reversed(periods) if period.has_verdict), None)
        later_periods = periods[self._indices[latest_outcomes] + 1 :] if latest_outcomes else periods
        awaited = tuple(period.period for period in later_periods if period.outcomes != "complete")
        if origin := _find_headline_period(status, periods, alerts):
            prefix = "" if origin is periods[-1] else f"in {origin.period}, "
            headline = origin.headline.replace(": ", f": {prefix}", 1)
        else:
            message = next((alert.message for alert in alerts if alert.level == status), "no period has come yet")
            headline = f"{status.title()}: {message}"
        return ModelState(
            status=status,
            headline=headline,
            headline_period=origin.period if origin else None,
            since=since,
            latest_outcomes=latest_outcomes,
            awaited=awaited,
            summary=_format_summary(status, since, latest_outcomes, awaited, _list_earlier_evidence(later_periods)),
        )


def _compute_status(periods: Sequence[PeriodStatus], alerts: Collection[Alert]) -> Status:
    """Return the worst level among `alerts` and the newest period; without one, the result of the latest outcomes."""
    worst = get_worst_status([*(period.status for period in periods[-1:]), *(alert.level for alert in alerts)])
    if worst in ("amber", "red"):
        return worst
    return "green" if _find_green_evidence(periods) else "pending"


def _find_green_evidence(periods: Sequence[PeriodStatus]) -> PeriodStatus | None:
    """Return the newest period that is green and has the latest complete outcomes, of the model or of a horizon."""
    awaited = {"", *(periods[-1].horizons if periods else ())}
    for period in reversed(periods):
        complete = {name for name, each in {"": period, **period.horizons}.items() if each.outcomes == "complete"}
        if complete & awaited and period.status == "green":
            return period
        if not (awaited := awaited - complete):
            break
    return None


def _find_headline_period(
    status: Status, periods: Sequence[PeriodStatus], alerts: Sequence[Alert]
) -> PeriodStatus | None:
    """Return the period whose result explains `status`; None if only an alert about a source or a run does."""
    if status == "green":
        return _find_green_evidence(periods)
    active = set(alerts)
    origin = None
    for period in reversed(periods if active else ()):
        if period.status == status and not active.isdisjoint(period.alerts):
            # A period that can resolve nothing does not replace the headline of one that can.
            origin = period if period.assessed else origin or period
            if period.assessed:
                break
    if periods and periods[-1].status == status and (periods[-1].assessed or origin is None):
        return periods[-1]
    return origin


def _list_earlier_evidence(periods: Sequence[PeriodStatus]) -> dict[str, str]:
    """Return the newest of `periods` that has a verdict at each horizon."""
    return {name: period.period for period in periods for name, each in period.horizons.items() if each.has_verdict}


def _format_summary(
    status: Status, since: str | None, latest_outcomes: str | None, awaited: Sequence[str], horizons: Mapping[str, str]
) -> str:
    clauses = [f"{status.title()} since {format_period(since)}" if since else status.title()]
    if horizons:
        known = [f"{format_period(period)} ({name})" for name, period in horizons.items()]
        final = [f"{format_period(latest_outcomes)} (final)"] if latest_outcomes else []
        clauses.append(f"outcomes are known up to {format_list([*known, *final])}")
    elif latest_outcomes:
        # If the same month of the next year is awaited, its name alone is ambiguous.
        previous = since if len(awaited) < PERIODS_PER_YEAR["month"] else None
        clauses.append(f"the latest outcomes are {_format_possessive([latest_outcomes], previous)}")
        if awaited:
            clauses.append(f"{_format_possessive(awaited, latest_outcomes)} are awaited")
    elif awaited:
        clauses.append(f"the outcomes of {format_period_range(awaited)} are awaited")
    else:
        clauses.append("no period has usable outcomes yet")
    return f"{'; '.join(clauses)}."


def _format_possessive(periods: Sequence[str], previous: str | None) -> str:
    """Return "May's" for one month in the year of the `previous` period named; otherwise "those of May 2026"."""
    if len(periods) == 1 and get_frequency(periods[0]) == "month" and previous and previous[:4] == periods[0][:4]:
        return f"{format_period(periods[0]).split()[0]}'s"
    return f"those of {format_period_range(periods)}"
