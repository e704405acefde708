"""The changes and actions of a committee pack, which its HTML and its workbook share."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Literal, NamedTuple

from monitor.core.formatting import capitalize_first, format_list, format_quantity
from monitor.core.periods import format_date, format_period, format_period_range, get_next_period
from monitor.metrics import METRICS
from monitor.reporting.overview import format_reason_sentence, list_summary_metrics
from monitor.schemas.alerts import AlertEvent
from monitor.schemas.audit import AuditTrail
from monitor.schemas.pack import Pack, PackChapter, PackRecord
from monitor.schemas.report import TrendPoint
from monitor.schemas.result import Alert, Level, WindowResult

ChangeKind = Literal[
    "new", "removed", "status", "opened", "escalated", "resolved", "transient", "baseline", "version", "revised",
    "withdrawn",
]  # fmt: skip

NO_DATA = "no data"
_MAX_NAMED_ALERTS = 3


class Change(NamedTuple):
    kind: ChangeKind
    description: str


class Action(NamedTuple):
    level: Level | None  # None for an action that no alert asks for
    finding: str
    action: str
    acknowledgements: tuple[AlertEvent, ...] = ()  # of its alerts, without repeats
    unacknowledged_count: int = 0


REMOVAL = Change("removed", "It is no longer in the config.")


def format_periods(labels: Sequence[str]) -> str:
    """Return the sorted `labels` in words, with each run of consecutive periods as a range."""
    runs: list[list[str]] = []
    for label in labels:
        if runs and get_next_period(runs[-1][-1]) == label:
            runs[-1].append(label)
        else:
            runs.append([label])
    return format_list([format_period_range(run) for run in runs])


def describe_comparison(previous: PackRecord) -> str:
    """Return what a chapter is compared with, as a noun phrase."""
    if previous.issued_at:
        return f"the pack for {format_period(previous.period)}, issued on {format_date(previous.issued_at)}"
    return f"the present results up to {format_period(previous.period)}, since no earlier pack was issued"


def describe_absence(chapter: PackChapter) -> str:
    """Return the sentence that explains a model without data in the pack's period."""
    if not chapter.overview.points:
        return "It has no result up to the end of this period."
    newest = format_period(chapter.overview.points[-1].period)
    reason = (
        ""
        if chapter.missing_periods
        else f"It is monitored by {chapter.frequency}, and no {chapter.frequency} has ended. "
    )
    return f"{reason}Its last result is for {newest}."


def describe_revisions(chapter: PackChapter) -> str:
    """Return sentences that name the revision of each reviewed period, and whether it is signed off."""
    labels_by_state: dict[str, list[str]] = {}
    for result in chapter.results:
        signed = "signed off" if chapter.trails[result.period].shown.signoffs else "not signed off"
        labels_by_state.setdefault(f"revision {result.revision}, {signed}", []).append(result.period)
    clauses = (f"{format_periods(labels)}: {state}" for state, labels in labels_by_state.items())
    return " ".join(f"{capitalize_first(clause)}." for clause in clauses)


def list_points(chapter: PackChapter) -> list[TrendPoint]:
    """Return the periods within the pack's, after those with the model's latest outcomes."""
    labels = {*chapter.periods, *chapter.outcome_periods[""]}
    return [TrendPoint.from_result(result) for result in chapter.results if result.period in labels]


def list_horizon_points(chapter: PackChapter, horizon: str) -> list[TrendPoint]:
    labels = chapter.outcome_periods[horizon]
    return [TrendPoint.from_result(result.horizons[horizon]) for result in chapter.results if result.period in labels]


def select_windows(chapter: PackChapter) -> list[tuple[str, WindowResult]]:
    """Return each horizon with its newest window of each name that has figures, such as the latest whole quarter."""
    selected: dict[tuple[str, str], WindowResult] = {}
    for horizon, labels in chapter.outcome_periods.items():
        for result in (result for result in chapter.results if result.period in labels):
            for name, pooled in result.windows.items():
                window, earlier = pooled.horizons.get(horizon) if horizon else pooled, selected.get((horizon, name))
                # A calendar window that has only begun to receive outcomes does not replace a whole one.
                if window and (
                    window.is_complete or result.period in chapter.periods[-1:] or not (earlier and earlier.is_complete)
                ):
                    selected[horizon, name] = window
    # A rolling window and a calendar window can pool the same periods.
    distinct = {(horizon, window.periods): window for (horizon, _), window in selected.items()}
    return [(horizon, window) for (horizon, _), window in distinct.items()]


def list_changes(chapter: PackChapter) -> list[Change]:
    previous, current = chapter.previous, chapter.record
    if previous is None:
        return (
            [Change("new", f"Its first result is for {format_period(chapter.periods[0])}.")] if chapter.periods else []
        )
    changes = []
    if previous.status != current.status:
        changes.append(Change("status", f"From {previous.status or NO_DATA} to {current.status or NO_DATA}."))
    changes += _list_alert_changes(chapter, previous)
    if previous.baseline_version and current.baseline_version and previous.baseline_version != current.baseline_version:
        description = f"Baseline version {current.baseline_version} replaced version {previous.baseline_version}."
        changes.append(Change("baseline", description))
    if previous.model_version and current.model_version and previous.model_version != current.model_version:
        changes.append(Change("version", f"Model version {current.model_version} replaced {previous.model_version}."))
    return [*changes, *_list_restatements(chapter, previous)]


def list_metric_changes(chapter: PackChapter) -> list[str]:
    """Return each summary metric at the latest outcomes of the last pack and of this one, if they differ."""
    if chapter.previous is None or not chapter.periods or chapter.previous.metrics == chapter.record.metrics:
        return []
    before, after = chapter.previous.metrics, chapter.record.metrics
    metrics = (METRICS[name] for name in list_summary_metrics(chapter.overview.task))
    return [
        f"{capitalize_first(metric.label)} {metric.format_value(old)} → {metric.format_value(new)}"
        for metric in metrics
        if (old := before.get(metric.name)) is not None and (new := after.get(metric.name)) is not None
    ]


def list_actions(chapter: PackChapter) -> list[Action]:
    """Return what the model's alerts, missing periods and superseded sign-offs ask of its owner."""
    status, actions = chapter.overview.status, []
    diagnosed: list[Alert] = []
    if status.alerts and (point := chapter.overview.get_point(status.headline_period)):
        # No diagnosis covers an alert about a source or a run.
        period_alerts = {alert for period in status.periods for alert in period.alerts}
        diagnosed = [alert for alert in status.alerts if alert in period_alerts]
        actions.append(_build_action(chapter, diagnosed, format_reason_sentence(status), point.recommendation))
    for advice, group in groupby(
        (alert for alert in status.alerts if alert not in diagnosed), lambda alert: alert.advice
    ):
        alerts = list(group)
        sentences = [alert.sentence for alert in alerts[:_MAX_NAMED_ALERTS]]
        if other_count := len(alerts) - len(sentences):
            sentences.append(f"And {other_count:,} more.")
        actions.append(_build_action(chapter, alerts, " ".join(sentences), advice))
    if chapter.missing_periods and not any(alert.subject in chapter.missing_periods for alert in status.alerts):
        finding = f"There is no result for {format_periods(chapter.missing_periods)}."
        actions.append(
            Action(None, finding, "Supply the scores, or remove the model from the config if it is retired.")
        )
    trails = chapter.trails.items()
    if labels := [
        period for period, trail in trails if trail.superseded and not trail.shown.signoffs and not trail.is_withdrawn
    ]:
        finding = f"The result for {format_periods(labels)} changed after it was signed off."
        actions.append(Action(None, finding, "Review the new revision, and sign it off."))
    return actions


def list_unsigned_periods(chapter: PackChapter) -> list[str]:
    """Return the reviewed periods whose current revision has no sign-off."""
    return [result.period for result in chapter.results if not chapter.trails[result.period].shown.signoffs]


def list_comparisons(pack: Pack) -> list[str]:
    """Return the distinct results of `describe_comparison`."""
    return list(dict.fromkeys(describe_comparison(chapter.previous) for chapter in pack.chapters if chapter.previous))


def select_changed(pack: Pack) -> list[tuple[PackChapter, list[Change]]]:
    return [(chapter, changes) for chapter in pack.chapters if (changes := list_changes(chapter))]


def select_actions(pack: Pack) -> list[tuple[PackChapter, list[Action]]]:
    return [(chapter, actions) for chapter in pack.chapters if (actions := list_actions(chapter))]


def select_signed(pack: Pack) -> list[tuple[PackChapter, str, AuditTrail]]:
    """Return each signed revision with its period, as a trail that shows that revision."""
    return [
        (chapter, period, replace(trail, shown_number=revision.revision))
        for chapter in pack.chapters
        for period, trail in chapter.trails.items()
        for revision in trail.revisions
        if revision.signoffs
    ]


def group_unsigned(pack: Pack) -> dict[str, list[str]]:
    """Return the models that have unsigned periods, by those periods in words."""
    models: dict[str, list[str]] = {}
    for chapter in pack.chapters:
        if labels := list_unsigned_periods(chapter):
            models.setdefault(format_periods(labels), []).append(chapter.model)
    return models


def _build_action(chapter: PackChapter, alerts: Sequence[Alert], finding: str, action: str) -> Action:
    events = [event for alert in alerts if (event := chapter.overview.acknowledgements.get(alert.key))]
    distinct_events = {(event.actor, event.note): event for event in events}
    level = alerts[0].level if alerts else None
    return Action(level, finding, action, tuple(distinct_events.values()), len(alerts) - len(events))


def _list_alert_changes(chapter: PackChapter, previous: PackRecord) -> Iterator[Change]:
    before, after = ({alert.key: alert for alert in record.alerts} for record in (previous, chapter.record))
    opened = [alert for key, alert in after.items() if key not in before]
    escalated = [
        alert for key, alert in after.items() if key in before and (before[key].level, alert.level) == ("amber", "red")
    ]
    resolved = [alert for key, alert in before.items() if key not in after]
    if opened:
        yield Change("opened", f"{format_quantity(len(opened), 'alert')} opened: {_format_messages(opened)}")
    if escalated:
        yield Change(
            "escalated", f"{format_quantity(len(escalated), 'alert')} turned red: {_format_messages(escalated)}"
        )
    if resolved:
        yield Change("resolved", f"{format_quantity(len(resolved), 'alert')} resolved: {_format_messages(resolved)}")
    transient = {
        result.period: alerts
        for result in chapter.results
        if result.period not in previous.revisions
        and (alerts := [alert for alert in result.alerts if alert.key not in before | after])
    }
    if transient:
        alerts = list({alert.key: alert for alerts in transient.values() for alert in alerts}.values())
        summary = (
            f"{format_quantity(len(alerts), 'alert')} raised for {format_periods(list(transient))} and since resolved"
        )
        yield Change("transient", f"{summary}: {_format_messages(alerts)}")


def _list_restatements(chapter: PackChapter, previous: PackRecord) -> Iterator[Change]:
    """Yield the changes to the results that `previous` showed, with one for all periods that changed alike."""
    labels_by_change: dict[Change, list[str]] = {}
    for period, number in previous.revisions.items():
        if period not in chapter.trails:
            continue
        trail = replace(chapter.trails[period], shown_number=number)
        if trail.is_withdrawn:
            labels_by_change.setdefault(Change("withdrawn", "was withdrawn."), []).append(period)
        elif trail.later:
            before, after = trail.shown.status, trail.later[-1].status
            effect = f"and is still {after}" if before == after else f"from {before} to {after}"
            change = Change("revised", f"was revised {effect}, because {trail.reason_since_shown}.")
            labels_by_change.setdefault(change, []).append(period)
    for (kind, predicate), labels in labels_by_change.items():
        yield Change(kind, f"The result for {format_periods(labels)} {predicate}")


def _format_messages(alerts: Sequence[Alert]) -> str:
    messages = [alert.message for alert in alerts[:_MAX_NAMED_ALERTS]]
    other_count = len(alerts) - len(messages)
    return "; ".join([*messages, *([f"and {other_count:,} more"] if other_count else [])]) + "."
