"""Reads the inputs of the pages from the store."""

from dataclasses import replace

from monitor.alerts.state import StateHistory, build_model_status
from monitor.config import Config
from monitor.core.periods import get_next_period
from monitor.core.serialization import compute_digest
from monitor.pipeline.alerts import get_model_status
from monitor.schemas.alerts import find_acknowledgements
from monitor.schemas.overview import ModelOverview
from monitor.schemas.report import TREND_PERIODS, ReportContext, ReportData
from monitor.schemas.result import ResultDocument
from monitor.store import Store
from monitor.version import VERSION


def read_overview(
    config: Config, store: Store, model: str, until: str | None = None, *, with_results: bool = True
) -> ModelOverview:
    """Return the model's overview.

    Parameters
    ----------
    until
        The last period to include, in the model's frequency. The state then follows from the periods alone. By default
        it is the present one, which includes the alerts about sources and runs.
    with_results
        Whether to read the two whole results. That is most of the cost, and a row of a summary table needs neither.
    """
    settings, results = config.models[model], store.results
    periods = tuple(status for status in results.list_statuses(model) if until is None or status.period <= until)
    history, newest = StateHistory(periods), periods[-1].period if periods else None
    records = store.alerts.list_alerts(model, include_resolved=True)
    if until is None:
        status = get_model_status(store, model)
    else:
        status = build_model_status(model, periods, history.get_alerts(newest) if newest else (), ())
        records = [record for record in records if "" < (record.history[0].period or "") <= until]

    # The periods that await outcomes do not count towards the trend's length, or a long lag would leave it empty.
    lag = sum(period.period > status.latest_outcomes for period in periods) if status.latest_outcomes else 0
    points = results.list_points_before(model, get_next_period(newest), TREND_PERIODS + lag) if newest else ()
    result_periods = filter(None, {newest, status.latest_outcomes}) if with_results else ()
    documents: dict[str | None, ResultDocument] = {
        period: results.get_result(model, period) for period in result_periods
    }
    arrivals = (arrival.arrived_on for arrival in store.arrivals.list_arrivals(model) if arrival.period == newest)
    return ModelOverview(
        status=status,
        task=settings.task,
        owner=settings.owner,
        description=settings.description,
        period_states=history.get_statuses(),
        points=points,
        newest_result=documents.get(newest),
        outcomes_result=documents.get(status.latest_outcomes),
        scores_arrived_on=next(arrivals, None),
        alert_records=tuple(records),
        acknowledgements=find_acknowledgements(records, status.alerts, until),
        revisions={
            each.period: tuple(results.list_revisions(model, each.period))
            for each in periods
            if store.signoffs.get_signoffs(model, each.period)
        },
    )


def compute_overview_fingerprint(config: Config, store: Store, model: str) -> str:
    """Return a digest of the inputs of `read_overview`, without reading any result."""
    settings = config.models[model]
    states = store.results.get_result_states(model)
    return compute_digest(
        VERSION,
        (model, settings.task, settings.owner, settings.description),
        [
            (state.fingerprint, state.status, store.signoffs.get_signoffs(model, period))
            for period, state in states.items()
        ],
        store.alerts.list_alerts(model, include_resolved=True),
        len(store.outbox.list_pending(model)),
    )


def read_report_contexts(store: Store, model: str) -> dict[str, ReportContext]:
    """Return the context of each evaluated period's report, oldest first."""
    statuses = store.results.list_statuses(model)
    history, records = StateHistory(statuses), store.alerts.list_alerts(model, include_resolved=True)
    acknowledged = [record for record in records if record.acknowledgement]
    labels = [None, *(status.period for status in statuses), None]
    return {
        status.period: ReportContext(
            state=history.get_state(status.period),
            acknowledgements=find_acknowledgements(acknowledged, status.alerts, status.period),
            previous_period=previous_period,
            next_period=next_period,
        )
        for status, previous_period, next_period in zip(statuses, labels, labels[2:], strict=False)
    }


def read_report(store: Store, model: str, period: str, context: ReportContext) -> ReportData:
    return replace(store.results.get_report_data(model, period), acknowledgements=context.acknowledgements)
