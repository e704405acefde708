"""Reads the input of a committee pack from the store, and records what the pack said."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from monitor.alerts.state import OVERDUE_CHECKS, StateHistory, build_model_status
from monitor.config import Config
from monitor.core import periods, spans
from monitor.errors import UsageError
from monitor.pipeline.overview import read_overview
from monitor.schemas.alerts import AlertRecord, find_acknowledgements
from monitor.schemas.audit import AuditTrail
from monitor.schemas.overview import ModelOverview
from monitor.schemas.pack import Pack, PackChapter, PackRecord
from monitor.schemas.status import PeriodStatus
from monitor.store import Store

# A period's files are delivered after its end, so a problem that starts within this time may concern them.
_DELIVERY_INTERVAL = timedelta(days=31)


def read_pack(config: Config, store: Store, models: Sequence[str], span: str, now: datetime) -> Pack:
    """Return the pack of `models` for `span`, a period of any frequency, with the results that are current `now`."""
    if not any(store.results.get_result_states(model) for model in models):
        raise UsageError("There are no results yet. `monitor run` creates them.")
    records = store.packs.get_previous_records(span)
    chapters = []
    for model in models:
        previous = records.get(model) or _reconstruct_previous_record(config, store, model, span, now)
        chapters.append(_read_chapter(config, store, model, span, now, previous))
    if periods.get_start_date(span) > now.date() and not any(chapter.periods for chapter in chapters):
        raise UsageError(f"period must have begun or have a result; got {span}.")
    chapters.sort(key=lambda chapter: (not chapter.periods, chapter.overview.sort_key))
    last_period = max((record.period for record in records.values()), default=None)
    removed = [
        record for record in records.values() if record.period == last_period and record.model not in config.models
    ]
    is_whole_config = len(models) == len(config.models)
    return Pack(period=span, issued_at=now, chapters=tuple(chapters), removed=tuple(removed) if is_whole_config else ())


def record_pack(store: Store, pack: Pack) -> None:
    """Save what `pack` said. Once the next period has ended, a pack is a copy that replaces no earlier record."""
    is_copy = periods.get_end_date(periods.get_next_period(pack.period)) <= pack.issued_at.date()
    with store.transaction():
        for chapter in pack.chapters:
            if not (is_copy and store.packs.has_record(chapter.model, pack.period)):
                store.packs.save_record(chapter.record)


def _reconstruct_previous_record(
    config: Config, store: Store, model: str, span: str, now: datetime
) -> PackRecord | None:
    chapter = _read_chapter(config, store, model, spans.get_previous_period(span), now, previous=None)
    return replace(chapter.record, issued_at=None) if chapter.overview.points else None


def _read_chapter(
    config: Config, store: Store, model: str, span: str, now: datetime, previous: PackRecord | None
) -> PackChapter:
    frequency = config.models[model].frequency
    expected = spans.list_span_periods(span, frequency)
    # Without a period in the span, the one that contains it is still open at its end.
    until = (
        expected[-1]
        if expected
        else spans.get_previous_period(periods.get_period(periods.get_start_date(span), frequency))
    )
    overview = _add_unresolved_alerts(
        read_overview(config, store, model, until), store.alerts.list_alerts(model), span, until
    )

    overview = _add_later_acknowledgements(store, overview, until)
    statuses = {status.period: status for status in overview.status.periods}
    evaluated = [period for period in expected if period in statuses]
    outcome_periods = _select_outcome_periods(overview.status.periods, evaluated)
    reviewed = set(evaluated).union(*outcome_periods.values())
    results = tuple(store.results.get_result(model, period) for period in sorted(reviewed))
    first_period = min(store.results.get_result_states(model), default="")
    newest, assessed = overview.newest_result, overview.outcomes_result
    return PackChapter(
        overview=overview,
        frequency=frequency,
        periods=tuple(evaluated),
        missing_periods=tuple(
            period
            for period in expected
            if period > first_period and period not in statuses and periods.get_end_date(period) <= now.date()
        ),
        outcome_periods=outcome_periods,
        results=results,
        trails=_read_trails(store, overview, {*expected, *reviewed}, previous),
        record=PackRecord(
            model=model,
            period=span,
            issued_at=now,
            status=overview.status.status if evaluated else None,
            alerts=overview.status.alerts,
            latest_outcomes=overview.status.latest_outcomes,
            metrics={name: change.value for name, change in assessed.changes.items()} if assessed else {},
            baseline_version=newest.baseline.version if newest else None,
            model_version=newest.model_version if newest else None,
            revisions={result.period: result.revision for result in results if result.outcomes == "complete"},
        ),
        previous=previous,
    )


def _select_outcome_periods(statuses: Sequence[PeriodStatus], evaluated: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Return by horizon the `evaluated` periods with a verdict or, if outcomes lag, as many of the latest."""
    if not evaluated:
        return {}
    selected = {}
    for horizon in ("", *statuses[-1].horizons):
        series = [own for status in statuses if (own := status.horizons.get(horizon) if horizon else status)]
        latest = [status.period for status in series if status.has_verdict][-len(evaluated) :]
        is_lagged = series[-1].outcomes != "complete"
        selected[horizon] = tuple(period for period in latest if is_lagged or period in evaluated)
    return selected


def _add_unresolved_alerts(
    overview: ModelOverview, unresolved: Sequence[AlertRecord], span: str, until: str
) -> ModelOverview:
    """Add those `unresolved` alerts about sources and runs that concern `span`, whose last period is `until`."""

    def concerns_span(record: AlertRecord) -> bool:
        if record.alert.check in OVERDUE_CHECKS:
            return (record.alert.subject or "") <= until
        return record.opened_at.date() < periods.get_end_date(span) + _DELIVERY_INTERVAL

    records = [record for record in unresolved if record.period is None and concerns_span(record)]
    problems, status = [record.alert for record in records], overview.status
    alerts = sorted(dict.fromkeys((*problems, *status.alerts)), key=lambda alert: alert.level != "red")
    return replace(
        overview,
        status=build_model_status(overview.model, status.periods, tuple(alerts), ()),
        acknowledgements=overview.acknowledgements | find_acknowledgements(records, problems, None),
    )


def _add_later_acknowledgements(store: Store, overview: ModelOverview, until: str) -> ModelOverview:
    """Add the acknowledgements of alerts that have been active ever since `until`, but were opened for a later period.

    A run that loads several periods at once opens an alert for the newest that raises it.
    """
    statuses = store.results.list_statuses(overview.model)
    history, lasting = StateHistory(statuses), list(overview.status.alerts)
    for status in statuses:
        if status.period > until:
            active_keys = {alert.key for alert in history.get_alerts(status.period)}
            lasting = [alert for alert in lasting if alert.key in active_keys]
    later = find_acknowledgements(store.alerts.list_alerts(overview.model), lasting, None)
    return replace(overview, acknowledgements=later | overview.acknowledgements)


def _read_trails(
    store: Store, overview: ModelOverview, reviewed: set[str], previous: PackRecord | None
) -> dict[str, AuditTrail]:
    """Return the trails of the `reviewed` periods that have one, and of those signed or revised since `previous`."""
    model, shown_revisions = overview.model, previous.revisions if previous else {}
    last_issued_at = previous.issued_at if previous else None
    trails = {}
    for period in sorted({*reviewed, *shown_revisions, *overview.revisions}):
        if not (trail := store.results.get_audit_trail(model, period)).revisions:
            continue
        is_revised = trail.is_withdrawn or trail.shown_number != shown_revisions.get(period, trail.shown_number)
        signoffs = (signoff for revision in trail.revisions for signoff in revision.signoffs)
        is_newly_signed = last_issued_at and any(signoff.signed_at > last_issued_at for signoff in signoffs)
        if period in reviewed or is_revised or is_newly_signed:
            trails[period] = trail
    return trails
