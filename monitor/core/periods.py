"""Periods and durations.

A period is represented by its label: 2026-03-31, 2026-W13, 2026-03 or 2026-Q1. Labels of the same frequency sort
chronologically.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from typing import Literal

from dateutil.relativedelta import relativedelta

Frequency = Literal["day", "week", "month", "quarter"]
DateOrder = Literal["day-first", "month-first", "year-first"]

# The number of periods between a period and the result of `get_period_year_earlier`.
PERIODS_PER_YEAR: dict[Frequency, int] = {"day": 364, "week": 52, "month": 12, "quarter": 4}

# `calendar.month_name` follows the process's locale, and the text around these names is English.
_MONTH_NAMES = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)

_DURATIONS = {
    "day": relativedelta(days=1),
    "week": relativedelta(weeks=1),
    "month": relativedelta(months=1),
    "quarter": relativedelta(months=3),
    "year": relativedelta(years=1),
}


def get_period(day: date, frequency: Frequency) -> str:
    """Return the period that contains `day`. Weeks follow ISO 8601."""
    match frequency:
        case "day":
            return day.isoformat()
        case "week":
            return f"{day.isocalendar().year}-W{day.isocalendar().week:02}"
        case "month":
            return f"{day.year}-{day.month:02}"
        case "quarter":
            return f"{day.year}-Q{(day.month + 2) // 3}"


def get_frequency(period: str) -> Frequency:
    if "W" in period:
        return "week"
    if "Q" in period:
        return "quarter"
    return "day" if period.count("-") == 2 else "month"


def format_date(day: date) -> str:
    return f"{day.day} {_MONTH_NAMES[day.month - 1]} {day.year}"


def format_period(period: str) -> str:
    """Return `period` in words: "31 March 2026", "week 13 of 2026", "March 2026" or "Q1 2026"."""
    start = get_start_date(period)
    match get_frequency(period):
        case "day":
            return format_date(start)
        case "week":
            return f"week {int(period[-2:])} of {period[:4]}"
        case "month":
            return f"{_MONTH_NAMES[start.month - 1]} {start.year}"
        case "quarter":
            return f"{period[-2:]} {start.year}"


def format_period_range(periods: Sequence[str]) -> str:
    """Return consecutive `periods` in words, such as "March to May 2026"."""
    first, last = format_period(periods[0]), format_period(periods[-1])
    if len(periods) == 1:
        return first
    if periods[0][:4] == periods[-1][:4]:
        first = first.removesuffix(f" {periods[0][:4]}").removesuffix(" of")
    return f"{first} {'and' if len(periods) == 2 else 'to'} {last}"


def get_start_date(period: str) -> date:
    match get_frequency(period):
        case "day" | "week":
            return date.fromisoformat(period)
        case "month":
            return date.fromisoformat(f"{period}-01")
        case "quarter":
            return date(int(period[:4]), int(period[-1]) * 3 - 2, 1)


def get_end_date(period: str) -> date:
    """Return the exclusive end of `period`: the first day after it."""
    return get_start_date(period) + _DURATIONS[get_frequency(period)]


def get_last_date(period: str) -> date:
    """Return the last day within `period`."""
    return get_end_date(period) - timedelta(days=1)


def get_period_year_earlier(period: str) -> str:
    """Return the same period of the previous year. A day or a week moves by 52 weeks, to keep its weekday."""
    frequency = get_frequency(period)
    year = relativedelta(weeks=52) if frequency in ("day", "week") else _DURATIONS["year"]
    return get_period(get_start_date(period) - year, frequency)


def get_next_period(period: str) -> str:
    return get_period(get_end_date(period), get_frequency(period))


def iterate_periods(period: str) -> Iterator[str]:
    """Yield `period` and its successors, without end."""
    while True:
        yield period
        period = get_next_period(period)


def parse_duration(text: str) -> relativedelta:
    """Parse a duration such as "2 months". Raise `ValueError` for any other text."""
    match = re.fullmatch(rf"(\d{{1,3}}) *({'|'.join(_DURATIONS)})s?", text.strip().lower())
    if not match:
        raise ValueError('write a number of days, weeks, months, quarters or years, such as "2 months"')
    return _DURATIONS[match[2]] * int(match[1])


def count_periods(duration: str, frequency: Frequency) -> float:
    """Return the length of `duration` in periods, where a month has its average length."""
    length, period_length = (
        (12 * delta.years + delta.months) * 365.25 / 12 + delta.days
        for delta in (parse_duration(duration), _DURATIONS[frequency])
    )
    return length / period_length


def has_elapsed(period: str, duration: str | None, today: date) -> bool:
    """Return whether `duration` has passed since the end of `period`. None means a duration of zero."""
    return today >= get_end_date(period) + (parse_duration(duration) if duration else relativedelta())
