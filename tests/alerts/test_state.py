# ruff: noqa: E501
import random

import pytest

from monitor.alerts.lifecycle import find_active_alerts
from monitor.alerts.state import StateHistory, build_model_status
from monitor.core.periods import iterate_periods
from monitor.schemas.result import Alert, get_worst_status
from monitor.schemas.status import PeriodStatus

FALL, DRIFT = Alert("gini", "red", "Gini fell"), Alert("score_psi", "amber", "the score drifted")
# The status, outcomes, alerts and assessed checks of each kind of period.
PERIOD_KINDS = {
    "G": ("green", "complete", (), ("gini", "score_psi")),
    "R": ("red", "complete", (FALL,), ("gini", "score_psi")),
    "?": ("pending", "complete", (), ("score_psi",)),
    ".": ("pending", "pending", (), ("score_psi",)),
    "d": ("amber", "pending", (DRIFT,), ("score_psi",)),
    "s": ("amber", "complete", (Alert("segment", "amber", "a segment fell", subject="north"),), ("gini",)),
}


def make_periods(kinds, first="2026-07"):
    periods = []
    for kind, period in zip(kinds, iterate_periods(first), strict=False):
        status, outcomes, alerts, assessed = PERIOD_KINDS[kind]
        headline = f"{status.title()}: {alerts[0].message if alerts else 'no alert'}"
        periods.append(PeriodStatus("churn", period, status, outcomes, headline, alerts, assessed))
    return tuple(periods)


def make_status(kinds, first="2026-07", problems=()):
    periods = make_periods(kinds, first)
    alerts = (*problems, *(alert for alert, _ in find_active_alerts(periods).values()))
    return build_model_status("churn", periods, alerts, ())


@pytest.mark.parametrize(
    ("kinds", "expected"),
    [
        ("GGRRRd", "Red since September 2026; the latest outcomes are November's; December's are awaited."),
        ("GGR?R", "Red since September 2026; the latest outcomes are November's."),
        ("RGG..", "Green since August 2026; the latest outcomes are September's; those of October and November 2026 are awaited."),
        ("GGGGGG.", "Green since July 2026; the latest outcomes are December's; those of January 2027 are awaited."),
        ("GGGGG...", "Green since July 2026; the latest outcomes are November's; those of December 2026 to February 2027 are awaited."),
        ("G?.", "Pending since August 2026; the latest outcomes are August's; September's are awaited."),
        ("Gd", "Amber since August 2026; the latest outcomes are July's; August's are awaited."),
        ("...", "Pending since July 2026; the outcomes of July to September 2026 are awaited."),
        ("", "Pending; no period has usable outcomes yet."),
    ],
)  # fmt: skip
def test_summary_states_status_start_and_outcomes(kinds, expected):
    assert make_status(kinds).summary == expected


@pytest.mark.parametrize(
    ("first", "expected"),
    [
        ("2026-Q2", "Red since Q2 2026; the latest outcomes are those of Q2 2026; those of Q3 and Q4 2026 are awaited."),
        ("2026-W09", "Red since week 9 of 2026; the latest outcomes are those of week 9 of 2026; those of week 10 and week 11 of 2026 are awaited."),
        ("2026-03-30", "Red since 30 March 2026; the latest outcomes are those of 30 March 2026; those of 31 March and 1 April 2026 are awaited."),
    ],
)  # fmt: skip
def test_summary_names_periods_of_every_frequency(first, expected):
    assert make_status("R..", first).summary == expected


def test_state_with_lagged_outcomes_has_the_headline_of_the_latest_outcomes():
    red, green = make_status("GRd."), make_status("RG..")
    assert (red.status, red.since, red.headline) == ("red", "2026-08", "Red: in 2026-08, Gini fell")
    assert (green.status, green.headline) == ("green", "Green: in 2026-08, no alert")
    assert (green.latest_outcomes, green.awaited) == ("2026-08", ("2026-09", "2026-10"))


def test_state_with_a_feed_or_job_alert_does_not_backdate_it():
    overdue = make_status("GG", problems=[Alert("overdue_file", "red", "the scores are overdue", subject="2026-09")])
    failed = make_status("GG", problems=[Alert("job_failed", "red", "the job failed")])
    assert (overdue.since, overdue.headline) == ("2026-09", "Red: the scores are overdue")
    assert (failed.since, failed.summary) == (None, "Red; the latest outcomes are those of August 2026.")


@pytest.mark.parametrize("seed", range(5))
def test_state_as_of_a_period_equals_the_current_state_without_later_periods(seed):
    kinds = "".join(random.Random(seed).choices("GR?.ds", weights=[14, 1, 1, 2, 1, 0.5], k=60))
    periods = make_periods(kinds)
    history = StateHistory(periods)
    for index, period in enumerate(periods):
        state, current = history.get_state(period.period), make_status(kinds[: index + 1])
        assert vars(state).items() <= vars(current).items()
        if levels := [alert.level for alert in current.alerts]:
            assert state.status == get_worst_status(levels)
