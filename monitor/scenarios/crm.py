"""A year of a CRM programme, whose outcomes are known a month after the scores.

- `churn`: a healthy model that is retrained every month, in a seasonal market. A retention offer goes to its top
  decile, except for a random control group. The newest version is still being rolled out.
- `offer`: a four-class model. In the last four months, viewing hours no longer predict who takes the TV offer.
"""

from collections.abc import Iterator
from datetime import date

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from monitor.scenarios.calendar import list_past_months

_MONTH_COUNT = 12
_CUSTOMER_COUNT, _OFFER_COUNT = 20_000, 8_000
_SEASONAL_AMPLITUDE = 0.25  # in log-odds
_CONTROL_SHARE, _SAVED_SHARE, _ROLLOUT_SHARE = 0.25, 0.3, 0.7
_CLASSES = np.array(["data", "voice", "tv", "none"])
_DECAY_MONTHS = 4


def generate_files(today: date) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the name and the content of each file. The newest month has no outcomes yet."""
    generator = np.random.default_rng(5)
    yield "offer/test.csv", _generate_offers(generator, 3 * _OFFER_COUNT, has_decayed=False)
    for index, month in enumerate(list_past_months(today, _MONTH_COUNT), 1):
        age = _MONTH_COUNT - index
        # Each version is fitted and tested on the month before it is used.
        yield f"churn/test/v{index}.csv", _generate_customers(generator, index - 1, np.full(_CUSTOMER_COUNT, index))
        is_upgraded = generator.random(_CUSTOMER_COUNT) < (1 if age else _ROLLOUT_SHARE)
        customers = _run_campaign(generator, _generate_customers(generator, index, index - 1 + is_upgraded))
        offers = _generate_offers(generator, _OFFER_COUNT, has_decayed=age < _DECAY_MONTHS)
        for model, rows, outcome in (("churn", customers, "churned"), ("offer", offers, "taken")):
            yield f"{model}/scores/{month}.csv", rows.drop(columns=outcome)
            if age:
                yield f"{model}/outcomes/{month}.csv", rows[["customer_id", outcome]]


def _generate_customers(generator: np.random.Generator, month: int, versions: np.ndarray) -> pd.DataFrame:
    """Return the customers of `month`, each scored by its version, which has learnt the season of the month before."""

    def get_season(months: np.ndarray | int) -> np.ndarray:
        return np.asarray(_SEASONAL_AMPLITUDE * np.sin(2 * np.pi * months / 12))

    size = len(versions)
    tenure, calls = generator.gamma(2.5, 12, size).round(), generator.poisson(generator.gamma(1.6, 1.0, size))
    charge = generator.normal(48, 12, size).round(2)
    log_odds = -2.9 - 0.034 * tenure + 0.025 * (charge - 50) + 0.48 * calls
    return pd.DataFrame(
        {
            "customer_id": np.arange(1, size + 1),
            "model_version": np.char.add("v", versions.astype(str)),
            "score": expit(log_odds + get_season(versions - 1)).round(5),
            "churned": (generator.random(size) < expit(log_odds + get_season(month))).astype(int),
            "tenure_months": tenure.astype(int),
            "monthly_charge": charge,
            "support_calls": calls,
        }
    )


def _run_campaign(generator: np.random.Generator, customers: pd.DataFrame) -> pd.DataFrame:
    is_targeted = customers["score"] > customers["score"].quantile(0.9)
    is_treated = is_targeted & (generator.random(len(customers)) > _CONTROL_SHARE)
    is_saved = is_treated & (generator.random(len(customers)) < _SAVED_SHARE)
    return customers.assign(got_offer=is_treated.astype(int), churned=customers["churned"].mask(is_saved, 0))


def _generate_offers(generator: np.random.Generator, row_count: int, has_decayed: bool) -> pd.DataFrame:
    usage = generator.normal(size=(row_count, 3))
    logits = np.column_stack([1.4 * usage + [-0.9, -1.2, -1.3], np.zeros(row_count)])
    probabilities = softmax(logits, axis=1).round(5)
    if has_decayed:
        logits[:, 2] = 0.5 * logits[:, 2] + 0.5 * generator.permutation(logits[:, 2]) + 0.2
    return pd.DataFrame(
        {
            "customer_id": generator.choice(10 * row_count, row_count, replace=False),
            **{f"p_{label}": column for label, column in zip(_CLASSES, probabilities.T, strict=True)},
            "taken": _CLASSES[(logits + generator.gumbel(size=logits.shape)).argmax(axis=1)],
            "data_use_gb": np.exp(1.8 + 0.7 * usage[:, 0]).round(1),
            "call_minutes": np.exp(5 + 0.6 * usage[:, 1]).round(),
            "viewing_hours": np.exp(2.5 + 0.8 * usage[:, 2]).round(1),
        }
    )
