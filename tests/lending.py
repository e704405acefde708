"""Seeded applicants of a scorecard in points, with grades, approvals and two outcomes."""

import numpy as np
import pandas as pd

GRADES = ["AA", "A", "BB", "B", "C"]  # from the lowest risk to the highest, which is not alphabetical
SETTINGS = {
    "score": "points",
    "outcome": "bad_12m",
    "higher_is": "non-event",
    "outcome_window": "12 months",
    "eligible": "approved",
    "grade": "rating",
    "probability": "pd",
    "horizons": {"early": {"outcome": "dpd30_3m", "outcome_window": "3 months"}},
}


def make_applicants(rows=3000, seed=0, *, first_id=None, early_signal=1.0, risk=0.0, cutoff=560):
    """Return applicants whose `pd` is right unless `risk` shifts the log-odds. The declined have no outcomes."""
    generator = np.random.default_rng(seed)
    income, debt, noise = generator.normal(size=(3, rows))
    log_odds = -2.2 - 0.6 * income + 0.9 * debt
    early_log_odds = -2.4 - 0.6 * income + 0.9 * (early_signal * debt + np.sqrt(1 - early_signal**2) * noise)
    points = (520 - 40 * log_odds).round()
    is_approved = points >= cutoff

    def draw_outcome(true_log_odds):
        return pd.Series(generator.random(rows) < 1 / (1 + np.exp(-true_log_odds)), dtype="Int64").where(is_approved)

    return pd.DataFrame(
        {
            "id": np.arange(rows) + (seed * rows if first_id is None else first_id),
            "points": points,
            "pd": (1 / (1 + np.exp(-log_odds))).round(5),
            "rating": np.array(GRADES)[np.digitize(points, [660, 630, 600, 575])],
            "approved": np.where(is_approved, "yes", "no"),
            "income": income.round(3),
            "debt": debt.round(3),
            "bad_12m": draw_outcome(log_odds + risk),
            "dpd30_3m": draw_outcome(early_log_odds),
        }
    )


def configure_scorecard(project, **settings):
    """Make the project's model a scorecard, and return its test sample."""
    test = make_applicants(8000, seed=1000)
    project.write_file("test.csv", test)
    project.configure_model(**SETTINGS | settings)
    return test
