"""When a period's scores and outcomes are due, from the frequency and the lag that the feed has shown."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property

from monitor.config import ModelConfig
from monitor.config.model import NO_DEADLINE
from monitor.core import periods
from monitor.core.limits import COMPLETE_COVERAGE
from monitor.core.periods import Frequency
from monitor.schemas.status import Arrival

# Days from a period's end to its delivery, until the feed has shown its own lag.
_DEFAULT_LAG_DAYS: dict[Frequency, int] = {"day": 1, "week": 4, "month": 10, "quarter": 15}
# Days that a delivery may be later than usual. For daily data this spans a long weekend.
_GRACE_DAYS: dict[Frequency, int] = {"day": 4, "week": 10, "month": 21, "quarter": 45}
# The outcome lag until the feed has shown its own: the longest usual outcome window.
_DEFAULT_OUTCOME_LAG_DAYS = 366
# Outcomes are often exported monthly, whatever the frequency of the scores.
_MIN_OUTCOME_INTERVAL_DAYS = 31
_RECENT_DELIVERY_COUNT = 6


@dataclass(frozen=True)
class Deadlines:
    """The deadlines of one model. Each is the first day on which the delivery is late."""

    model: ModelConfig
    arrivals: Sequence[Arrival]  # oldest first

    def get_scores_deadline(self, period: str) -> date:
        """Return the period's end, plus the usual lag of the scores, plus the grace period."""
        return periods.get_end_date(period) + self._scores_lag + self.grace_period

    def get_outcomes_deadline(self, period: str) -> date:
        """Return the default deadline for the period's first outcomes."""
        usual_date = periods.get_end_date(period) + (self._first_outcomes_lag or timedelta())
        if self.model.outcome_window is not None:
            usual_date = max(usual_date, self._get_window_end(period) + self._default_lag)
        return usual_date + self.grace_period

    def is_window_closed(self, period: str, today: date) -> bool | None:
        """Return whether no more outcomes are expected for the period; None if its coverage decides."""
        history = self._arrivals_by_period.get(period, [])
        coverage = history[-1].coverage if history else 0.0
        if self.model.outcome_window is None:
            has_stopped = 0 < coverage < COMPLETE_COVERAGE and today >= self._get_stop_date(history)
            return has_stopped or None
        if coverage == 0 and self.model.outcomes_overdue_after in (None, NO_DEADLINE):
            # The outcomes of a window are exported after it ends, so their absence is no finding until they are due.
            return today >= self.get_outcomes_deadline(period)
        return today >= self._get_window_end(period)

    def _get_stop_date(self, history: Sequence[Arrival]) -> date:
        """Return the day from which a period's incomplete outcomes count as final."""
        start, end = periods.get_start_date(history[0].period), periods.get_end_date(history[0].period)
        # Outcomes that came with the scores may be of any age.
        last_change = max(end, history[-1].arrived_on) if len(history) > 1 else end
        interval = max(end - start, timedelta(days=_MIN_OUTCOME_INTERVAL_DAYS))
        return max(last_change + interval, end + (self._complete_outcomes_lag or timedelta())) + self.grace_period

    def _get_window_end(self, period: str) -> date:
        return periods.get_end_date(period) + periods.parse_duration(self.model.outcome_window or "0 days")

    @property
    def _default_lag(self) -> timedelta:
        return timedelta(days=_DEFAULT_LAG_DAYS[self.model.frequency])

    @property
    def grace_period(self) -> timedelta:
        return timedelta(days=_GRACE_DAYS[self.model.frequency])

    @cached_property
    def _arrivals_by_period(self) -> dict[str, list[Arrival]]:
        by_period: dict[str, list[Arrival]] = {}
        for arrival in self.arrivals:
            by_period.setdefault(arrival.period, []).append(arrival)
        return by_period

    @cached_property
    def _initial_periods(self) -> set[str]:
        """The periods that arrived on the first day."""
        return {arrival.period for arrival in self.arrivals if arrival.arrived_on == self.arrivals[0].arrived_on}

    @cached_property
    def _initial_lag(self) -> timedelta | None:
        """The lag of the first day's newest period, or None if the next period was already overdue by default."""
        if not self.arrivals:
            return None
        first_date, period = self.arrivals[0].arrived_on, max(self._initial_periods)
        is_stale = self._is_stale(period, first_date, self._default_lag)
        return None if is_stale else first_date - periods.get_end_date(period)

    def _is_stale(self, period: str, arrived_on: date, lag: timedelta) -> bool:
        """Return whether, with a usual lag of `lag`, the period after `period` was overdue on `arrived_on`."""
        return arrived_on >= periods.get_end_date(periods.get_next_period(period)) + lag + self.grace_period

    @property
    def _is_second_delivery_outlier(self) -> bool:
        """Whether the scores have had two deliveries, of which only the second was stale."""
        dates = {period: history[0].arrived_on for period, history in self._arrivals_by_period.items()}
        if len(set(dates.values())) != 2 or self._initial_lag is None:
            return False
        newest_period = max(dates)
        return self._is_stale(newest_period, dates[newest_period], self._assumed_scores_lag)

    @property
    def _is_backfill(self) -> bool:
        """Whether the first day brought several periods, or a stale one."""
        return len(self._initial_periods) > 1 or self._initial_lag is None

    @property
    def _assumed_scores_lag(self) -> timedelta:
        """The lag of the scores until a second delivery has shown it."""
        return max(self._default_lag, self._initial_lag or timedelta())

    @cached_property
    def _scores_lag(self) -> timedelta:
        lag = self._measure_lag(lambda coverage: True, use_backfill=False)
        return self._assumed_scores_lag if lag is None or self._is_second_delivery_outlier else lag

    @cached_property
    def _first_outcomes_lag(self) -> timedelta | None:
        lag = self._measure_lag(lambda coverage: coverage > 0, use_backfill=False)
        if lag is not None or self.model.outcome_window is not None:
            return lag
        first_day_lag = self._measure_lag(lambda coverage: coverage > 0, use_backfill=True)
        if first_day_lag is not None and not self._is_backfill:
            return first_day_lag
        # A backfill can extend the default lag, but cannot show that later outcomes will arrive sooner.
        return max(first_day_lag or timedelta(), timedelta(days=_DEFAULT_OUTCOME_LAG_DAYS) + self._default_lag)

    @cached_property
    def _complete_outcomes_lag(self) -> timedelta | None:
        return self._measure_lag(lambda coverage: coverage >= COMPLETE_COVERAGE, use_backfill=True)

    def _measure_lag(self, is_reached: Callable[[float], bool], use_backfill: bool) -> timedelta | None:
        """Return the median time from a period's end until its coverage satisfied `is_reached`.

        A day's lag is that of the oldest period that it brought, so a feed that delivers several periods at once is
        expected to do so again, and a correction adds nothing. The first day is excluded, because it may be a
        backfill. With `use_backfill`, and without any later delivery, it gives an upper bound: how far such
        periods trail the newest scores.
        """
        new_periods_by_date: dict[date, list[str]] = {}
        newest_period = ""
        for arrival in self.arrivals:
            if is_reached(arrival.coverage) and arrival.period > newest_period:
                newest_period = arrival.period
                new_periods_by_date.setdefault(arrival.arrived_on, []).append(arrival.period)
        if not new_periods_by_date:
            return None
        backfill_date = self.arrivals[0].arrived_on
        backfilled_periods = new_periods_by_date.pop(backfill_date, [])
        lags = [day - periods.get_end_date(labels[0]) for day, labels in new_periods_by_date.items()]
        if not lags and use_backfill:
            newest_end = periods.get_end_date(max(self._initial_periods))
            export_date = min(backfill_date, newest_end + self._assumed_scores_lag)
            lags = [export_date - periods.get_end_date(backfilled_periods[-1])]
        return max(timedelta(), statistics.median_low(lags[-_RECENT_DELIVERY_COUNT:])) if lags else None
