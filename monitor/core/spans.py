"""A span is a period of any frequency that selects the periods of models of every frequency."""

from datetime import timedelta

from monitor.core import periods
from monitor.core.windows import get_window_span


def list_span_periods(span: str, frequency: periods.Frequency) -> list[str]:
    """Return the periods of `frequency` that belong to `span`, oldest first. No period belongs to two spans.

    Shorter periods are those of the calendar window `span`. Any other belongs to the span in which it ends.
    """
    start, end, span_frequency = periods.get_start_date(span), periods.get_end_date(span), periods.get_frequency(span)
    if is_shorter(frequency, span_frequency):
        return list(get_window_span(span_frequency, periods.get_period(start + (end - start) // 2, frequency)).periods)
    period = periods.get_period(start, frequency)
    return [period] if periods.get_end_date(period) <= end else []


def is_shorter(frequency: periods.Frequency, other: periods.Frequency) -> bool:
    return periods.PERIODS_PER_YEAR[frequency] > periods.PERIODS_PER_YEAR[other]


def get_previous_period(period: str) -> str:
    return periods.get_period(periods.get_start_date(period) - timedelta(days=1), periods.get_frequency(period))
