import random
from types import SimpleNamespace

import numpy as np
import pytest

from monitor.reporting.ordering import get_category_sort_key
from monitor.reporting.sections import correct_information_value
from monitor.reporting.templating import format_money


@pytest.mark.parametrize(
    "expected",
    [
        ["AAA", "AA+", "AA", "AA-", "A", "BBB+", "BBB", "BB", "B-", "CCC", "D", "(other)", "(missing)"],
        ["Aaa", "Aa1", "Aa2", "A1", "A3", "Baa1", "Ba2", "B1"],
        ["A1", "A2", "A4", "A10", "B1", "B5"],
        ["1", "2", "10", "NR"],
        ["Grade 2", "grade 9", "Grade 10"],
        ["<25", "25-39", "40-59", "60+"],
        ["Low", "Medium", "High", "Very high", "Unknown"],
    ],
)
def test_category_sort_key_orders_grades(expected):
    assert sorted(random.Random(0).sample(expected, len(expected)), key=get_category_sort_key) == expected


@pytest.mark.parametrize(("event_shares", "tolerance"), [(np.full(10, 0.1), 0.05), (np.arange(3, 13) / 75, 0.04)])
def test_corrected_information_value_at_65_events_is_near_the_true_value(event_shares, tolerance):
    generator, shares = np.random.default_rng(0), np.full(10, 0.1)
    events = generator.multinomial(65, event_shares, 2000).clip(0.5) / 65
    non_events = generator.multinomial(3000, shares, 2000) / 3000
    values = ((events - non_events) * np.log(events / non_events)).sum(axis=1)
    drift, sample = SimpleNamespace(bins=range(10)), SimpleNamespace(effective_events=65, effective_rows=3065)
    expected = ((event_shares - shares) * np.log(event_shares / shares)).sum()
    assert values.mean() > expected + 0.13
    assert np.mean([correct_information_value(value, drift, sample) for value in values]) == pytest.approx(
        expected, abs=tolerance
    )


@pytest.mark.parametrize(
    ("amount", "currency", "expected"),
    [("1,200", None, "1,200"), ("1,200", "EUR", "1,200\xa0EUR"), ("1,200", "£", "£1,200"), ("-5", "R$", "-R$5")],
)
def test_format_money_puts_a_symbol_first_and_a_code_last(amount, currency, expected):
    assert format_money(amount, currency) == expected
