"""Two years of three scorecards in points, with grades and with outcomes at 3, 6 and 12 months.

- `cards`: in the last eight months, `utilisation` no longer predicts arrears. Only early outcomes can show it yet.
- `loans`: its probability of default was too low from the start, and the cut-off was raised two months ago.
- `mortgages`: a healthy behavioural scorecard, whose accounts are scored again every month.
"""

from collections.abc import Iterator
from datetime import date

import numpy as np
import pandas as pd
from scipy.special import expit

from monitor.core.summary import FloatArray
from monitor.scenarios.calendar import list_past_months

_MONTH_COUNT = 24
_TEST_ROWS, _APPLICANT_COUNT, _ACCOUNT_COUNT = 40_000, 4_000, 3_000
_OUTCOME_MONTHS = {"dpd30_3m": 3, "dpd30_6m": 6, "bad_12m": 12}
# Of the applicants who are bad at 12 months, the share that is in arrears at each earlier age.
_EARLY_SHARES = {"dpd30_3m": 0.6, "dpd30_6m": 0.8, "bad_12m": 1.0}
_COEFFICIENTS = np.array([0.95, -0.5, -0.35])
_GRADES, _GRADE_EDGES = np.array(["AA", "A", "BB", "B", "CC", "C"]), [700, 670, 645, 620, 590]
_CUTOFF, _RAISED_CUTOFF = 620, 640
_DECAY_MONTHS, _RAISED_CUTOFF_MONTHS = 8, 2
_MONTHLY_CORRELATION = 0.985


def generate_files(today: date) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the name and the content of each file. An outcome is present only if its window had closed by `today`."""
    generator, months = np.random.default_rng(11), list_past_months(today, _MONTH_COUNT)
    ages = range(_MONTH_COUNT - 1, -1, -1)
    books = {
        "cards": (
            _generate_applicants(generator, _TEST_ROWS),
            [_generate_applicants(generator, _APPLICANT_COUNT, has_decayed=age < _DECAY_MONTHS) for age in ages],
        ),
        "loans": (
            _generate_applicants(generator, _TEST_ROWS, extra_risk=0.35),
            [
                _generate_applicants(
                    generator, _APPLICANT_COUNT, 0.35, _RAISED_CUTOFF if age < _RAISED_CUTOFF_MONTHS else _CUTOFF
                )
                for age in ages
            ],
        ),
        "mortgages": (
            _generate_accounts(generator, _TEST_ROWS, 1)[0],
            _generate_accounts(generator, _ACCOUNT_COUNT, _MONTH_COUNT),
        ),
    }
    for model, (test, cohorts) in books.items():
        yield f"{model}/test.csv", test
        for month, age, cohort in zip(months, ages, cohorts, strict=True):
            yield f"{model}/scores/{month}.csv", cohort.drop(columns=list(_OUTCOME_MONTHS))
            if known := [name for name, window in _OUTCOME_MONTHS.items() if window <= age]:
                yield f"{model}/outcomes/{month}.csv", cohort[["account_id", *known]].dropna()


def _score_customers(ids: FloatArray, factors: FloatArray) -> pd.DataFrame:
    """Return the features, points, probability and grade of standardized `factors` of shape (n_rows, 3)."""
    log_odds = -3.2 + factors @ _COEFFICIENTS
    points = (520 - 40 * log_odds).round().astype(int)
    return pd.DataFrame(
        {
            "account_id": ids.astype(int),
            "points": points,
            "pd": expit(log_odds).round(5),
            "rating": _GRADES[np.digitize(points, _GRADE_EDGES)],
            "utilisation": expit(factors[:, 0]).round(3),
            "income": (38_000 * np.exp(0.4 * factors[:, 1])).round(-2),
            "months_at_address": (48 * np.exp(0.8 * factors[:, 2])).round(),
        }
    )


def _generate_applicants(
    generator: np.random.Generator,
    row_count: int,
    extra_risk: float = 0.0,
    cutoff: int = _CUTOFF,
    has_decayed: bool = False,
) -> pd.DataFrame:
    factors = generator.normal(size=(row_count, 3))
    applicants = _score_customers(generator.choice(10**9, row_count, replace=False).astype(float), factors)
    is_approved = applicants["points"] >= cutoff
    if has_decayed:
        factors[:, 0] = generator.normal(-0.3, 0.7, row_count)
    draws = generator.random(row_count) / expit(-3.2 + factors @ _COEFFICIENTS + extra_risk)
    outcomes = {
        name: pd.Series(draws < share, dtype="Int8").where(is_approved) for name, share in _EARLY_SHARES.items()
    }
    return applicants.assign(approved=np.where(is_approved, "yes", "no"), **outcomes)


def _generate_accounts(generator: np.random.Generator, row_count: int, month_count: int) -> list[pd.DataFrame]:
    """Return monthly snapshots of the same accounts. One default is the outcome of up to 12 of them."""
    factors = [generator.normal(size=(row_count, 3))]
    for _ in range(month_count + 12):
        change = np.sqrt(1 - _MONTHLY_CORRELATION**2) * generator.normal(size=(row_count, 3))
        factors.append(_MONTHLY_CORRELATION * factors[-1] + change)
    hazards = 1 - expit(3.3 - np.array(factors) @ _COEFFICIENTS) ** (1 / 12)
    defaults = generator.random(hazards.shape) < hazards
    return [
        _score_customers(np.arange(1.0, row_count + 1), factors[month]).assign(
            **{
                name: defaults[month : month + window].any(axis=0).astype(int)
                for name, window in _OUTCOME_MONTHS.items()
            }
        )
        for month in range(month_count)
    ]
