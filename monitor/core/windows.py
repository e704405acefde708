"""Windows: the consecutive periods that are pooled with a period."""

import itertools
from dataclasses import dataclass
from datetime import date
from typing import get_args

from monitor.core import periods
from monitor.core.periods import Frequency

_YEAR = "year"
CALENDAR_WINDOWS = (*get_args(Frequency)[1:], _YEAR)


@dataclass(frozen=True)
class WindowSpan:
    """The extent of one window, as of one period."""

    label: str  # such as "2026-Q1", or "2025-11 to 2026-01"
    periods: tuple[str, ...]  # all of them, oldest first; a calendar window can extend beyond the period


def normalize_window(text: str) -> str:
    """Return the canonical name of a window. Raise `ValueError` if it is neither a calendar unit nor a duration."""
    name = " ".join(text.lower().split())
    if name not in CALENDAR_WINDOWS:
        try:
            periods.parse_duration(name)
        except ValueError:
            units = ", ".join(f'"{unit}"' for unit in CALENDAR_WINDOWS)
            raise ValueError(f'must be a duration such as "3 months", or one of {units}; got {text!r}') from None
    return name


def count_window_periods(window: str, frequency: Frequency) -> float:
    """Return the approximate length of `window` in periods."""
    return periods.count_periods(f"1 {window}" if window in CALENDAR_WINDOWS else window, frequency)


def get_window_span(window: str, period: str) -> WindowSpan:
    """Return the calendar window that contains `period`, or the rolling window that ends with it.

    A period belongs to a window if its middle day does, as ISO 8601 assigns a week to a year.
    """
    if window in CALENDAR_WINDOWS:
        day = _get_middle_day(period)
        if window == _YEAR:
            label, start, end = str(day.year), date(day.year, 1, 1), date(day.year + 1, 1, 1)
        else:
            label = periods.get_period(day, next(unit for unit in get_args(Frequency) if unit == window))
            start, end = periods.get_start_date(label), periods.get_end_date(label)
        return WindowSpan(label, list_periods(start, end, periods.get_frequency(period)))
    end = periods.get_end_date(period)
    members = list_periods(end - periods.parse_duration(window), end, periods.get_frequency(period))
    return WindowSpan(f"{members[0]} to {period}", members)


def _get_middle_day(period: str) -> date:
    start = periods.get_start_date(period)
    return start + (periods.get_end_date(period) - start) // 2


def list_periods(start: date, end: date, frequency: Frequency) -> tuple[str, ...]:
    candidates = periods.iterate_periods(periods.get_period(start, frequency))
    before_end = itertools.takewhile(lambda period: _get_middle_day(period) < end, candidates)
    return tuple(period for period in before_end if _get_middle_day(period) >= start)
