"""A year of a churn model: stable, then with population shift, then with concept drift."""

from collections.abc import Iterator
from datetime import date

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

YEAR = 2026
_CUSTOMER_COUNT = 30_000
POPULATION_SHIFT_MONTH = 6  # a price rise shifts monthly_charge and support_calls, and the model remains accurate
CONCEPT_DRIFT_MONTH = 9  # a new help desk removes the effect of support_calls on churn
_TRANSITION_MONTHS = 3
_COMPLAINT_CALL_RATE = 0.55  # extra calls per customer, from the price rise until the help desk opens
_FEATURES = ["tenure_months", "monthly_charge", "support_calls", "data_use_gb", "late_payments", "plan", "region"]


def generate_files(today: date) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the name and the content of each file. The model has no outcome window, so `today` makes no difference."""
    generator = np.random.default_rng(7)
    train = _generate_customers(generator, month=0, first_id=1_000_000)
    encoder = make_column_transformer((OneHotEncoder(), ["plan", "region"]), remainder=StandardScaler())
    model = make_pipeline(encoder, LogisticRegression()).fit(train[_FEATURES], train["churn"])

    def add_scores(customers: pd.DataFrame) -> pd.DataFrame:
        customers.insert(1, "score", model.predict_proba(customers[_FEATURES])[:, 1].round(5))
        return customers

    yield "train.csv", add_scores(train)
    yield "test.csv", add_scores(_generate_customers(generator, month=0, first_id=2_000_000))
    for month in range(1, 13):
        customers = _generate_customers(generator, month, first_id=3_000_000)
        if month == 12:  # the latest period's outcomes are pending
            customers = customers.drop(columns="churn")
        yield f"periods/{YEAR}-{month:02}.csv", add_scores(customers)


def _generate_customers(generator: np.random.Generator, month: int, first_id: int) -> pd.DataFrame:
    """Generate one month's customers. Month 0 is the development sample."""
    price_rise = 2.5 * _count_transition_months(month, POPULATION_SHIFT_MONTH)
    call_coefficient = 0.48 * (1 - _count_transition_months(month, CONCEPT_DRIFT_MONTH) / _TRANSITION_MONTHS)
    intercept = -3.05 + (0.48 - call_coefficient) * 2.4

    size = _CUSTOMER_COUNT
    plan = generator.choice(3, size, p=[0.5, 0.3, 0.2])
    tenure = generator.gamma(2.5, 12, size).round()
    charge = (generator.normal(45, 11, size) + 6 * plan + price_rise).round(2)
    calls = generator.poisson(generator.gamma(1.6, 1.0, size))
    if POPULATION_SHIFT_MONTH <= month < CONCEPT_DRIFT_MONTH:
        calls += np.random.default_rng(month).poisson(_COMPLAINT_CALL_RATE, size)
    late_payments = generator.poisson(0.4, size)
    log_odds = (
        intercept - 0.034 * tenure + 0.025 * (charge - 50) + call_coefficient * calls + 0.5 * late_payments - 0.3 * plan
    )
    return pd.DataFrame(
        {
            "customer_id": first_id + np.arange(size),
            "churn": (generator.random(size) < 1 / (1 + np.exp(-log_odds))).astype(int),
            "tenure_months": tenure.astype(int),
            "monthly_charge": charge,
            "support_calls": calls,
            "data_use_gb": generator.lognormal(1.8, 0.7, size).round(1),
            "late_payments": late_payments,
            "plan": np.array(["Basic", "Plus", "Premium"])[plan],
            "region": generator.choice(["North", "South", "East", "West"], size),
        }
    )


def _count_transition_months(month: int, first_month: int) -> int:
    """Return how many months of a gradual change that starts in `first_month` have elapsed."""
    return min(_TRANSITION_MONTHS, max(0, month - first_month + 1))
