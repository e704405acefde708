from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.core.periods import get_period
from monitor.core.windows import get_window_span


@pytest.mark.parametrize(
    ("window", "period", "label", "first", "last", "count"),
    [
        ("3 months", "2026-01", "2025-11 to 2026-01", "2025-11", "2026-01", 3),
        ("quarter", "2026-05", "2026-Q2", "2026-04", "2026-06", 3),
        ("year", "2026-Q3", "2026", "2026-Q1", "2026-Q4", 4),
        ("year", "2026-W01", "2026", "2026-W01", "2026-W53", 53),
        ("4 weeks", "2026-W02", "2025-W51 to 2026-W02", "2025-W51", "2026-W02", 4),
        ("month", "2024-02-10", "2024-02", "2024-02-01", "2024-02-29", 29),
        ("7 days", "2026-03-02", "2026-02-24 to 2026-03-02", "2026-02-24", "2026-03-02", 7),
    ],
)
def test_get_window_span_lists_the_expected_periods(window, period, label, first, last, count):
    span = get_window_span(window, period)
    assert (span.label, span.periods[0], span.periods[-1], len(span.periods)) == (label, first, last, count)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.dates(date(2000, 1, 1), date(2040, 1, 1)), st.sampled_from(["day", "week", "month"]))
def test_get_window_span_calendar_window_is_the_same_from_each_of_its_periods(day, frequency):
    span = get_window_span("quarter", period := get_period(day, frequency))
    assert period in span.periods
    assert get_window_span("quarter", span.periods[0]) == get_window_span("quarter", span.periods[-1]) == span
