"""The facts about earlier results that ingestion takes as input."""

from monitor.ingestion.context import EvaluationHistory
from monitor.schemas.result import OutcomeState
from monitor.store.results import ResultRepository


def read_history(results: ResultRepository, model: str) -> EvaluationHistory:
    measured_periods = results.get_measurement_states(model).keys()

    def count_inline_outcomes(period: str) -> int:
        if period not in measured_periods:
            return 0
        row_counts = results.get_measurement(model, period).row_counts
        return max(0, row_counts.labelled - row_counts.matched_outcomes)

    statuses = results.list_statuses(model)
    horizon_states: dict[str, dict[str, OutcomeState]] = {}
    for status in statuses:
        for name, horizon in status.horizons.items():
            horizon_states.setdefault(name, {})[status.period] = horizon.outcomes
    outcome_states = {status.period: status.outcomes for status in statuses}
    return EvaluationHistory(bool(measured_periods), outcome_states, count_inline_outcomes, horizon_states)
