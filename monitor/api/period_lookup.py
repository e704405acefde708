"""Resolves the `period` and `revision` arguments of `Monitor` to stored results."""

from contextlib import suppress
from datetime import date
from itertools import product
from typing import get_args

from monitor.config import ModelConfig
from monitor.core import periods
from monitor.core.spans import list_span_periods
from monitor.errors import UsageError
from monitor.sources.dates import PeriodError, parse_periods
from monitor.store.results import ResultRepository


def parse_period(model: ModelConfig, value: str | date) -> str:
    """Return the label of the model's period that contains `value`."""
    return _parse_label(str(value), model.frequency, model.date_order)


def parse_span(value: str, date_order: periods.DateOrder | None = None) -> str:
    """Return the label of the day, week, month or quarter that `value` names."""
    # The shortest frequency that fits in any date order is the value's own, so an ambiguous day is never a quarter.
    for frequency, order in product(get_args(periods.Frequency), get_args(periods.DateOrder)):
        with suppress(PeriodError):
            parse_periods([value], frequency, order)
            return _parse_label(value, frequency, date_order)
    raise UsageError(f"period must be one quarter, month, week or day, such as 2026-Q3 or 2026-09; got {value!r}.")


def _parse_label(text: str, frequency: periods.Frequency, date_order: periods.DateOrder | None) -> str:
    try:
        return parse_periods([text], frequency, date_order)[text]
    except PeriodError as error:
        raise UsageError(str(error)) from error


class PeriodLookup:
    """Finds one model's periods. A `value` of None means the newest. Each method raises if there is no result."""

    def __init__(self, results: ResultRepository, name: str, model: ModelConfig) -> None:
        self.model_name = name
        self._results, self._model = results, model

    def find_current_period(self, value: str | None) -> str:
        """Return the label of the period `value`, which has a current result."""
        labels = self._list_labels()
        period = labels[-1] if value is None else parse_period(self._model, value)
        if period not in labels:
            raise self._build_missing_error(period)
        return period

    def find_current_periods(self, value: str | None) -> list[str]:
        """Return the period `value` or, if it is longer than the model's, those within it that have a result."""
        span = None if value is None else parse_span(value, self._model.date_order)
        if span is None or not (span_periods := list_span_periods(span, self._model.frequency)):
            return [self.find_current_period(value)]
        if labels := [label for label in self._list_labels() if label in span_periods]:
            return labels
        raise self._build_missing_error(span)

    def find_issued_period(self, value: str | None, revision: int | None = None) -> str:
        """Return the label of the period `value`, which has `revision` if that is given. It may be withdrawn."""
        period = self.find_current_period(None) if value is None else parse_period(self._model, value)
        revision_count = len(self._results.list_revisions(self.model_name, period))
        if not revision_count:
            raise self._build_missing_error(period)
        if revision is not None and not 1 <= revision <= revision_count:
            raise UsageError(f"revision must be from 1 to {revision_count} for {period}; got {revision}.")
        return period

    def _list_labels(self) -> list[str]:
        if labels := list(self._results.get_result_states(self.model_name)):
            return labels
        raise UsageError(f"{self.model_name} has no results yet. `monitor run` creates them.")

    def _build_missing_error(self, period: str) -> UsageError:
        labels = self._list_labels()
        return UsageError(f"{self.model_name} has no result for {period}. Its periods are {labels[0]} to {labels[-1]}.")
