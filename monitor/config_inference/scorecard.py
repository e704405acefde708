"""Inference of a scorecard's columns: its points and probability, rating grades, eligibility and model version."""

from monitor.config_inference import names
from monitor.config_inference.guesses import BY_NAME, Guesses
from monitor.config_inference.inspector import TableInspector
from monitor.config_inference.names import matches_name
from monitor.core import limits
from monitor.sources.selection import ELIGIBLE_LABELS, INELIGIBLE_LABELS

_MIN_GRADES, _MAX_GRADES = 3, 30
# A tree has so few distinct scores that one of its features can be a step function of them.
_MIN_SCORES_PER_GRADE = 3
_MIN_KNOWN_OUTCOME_SHARE = 0.5


def guess_probability(guesses: Guesses, test: TableInspector, period_columns: set[str]) -> None:
    """Guess `probability` for a score in points. If the guessed score is that probability, select the points."""
    score = test.resolve_name(guesses.settings["score"])
    shared = names.filter_present(
        [name for name in test.columns if not matches_name(name, names.QUANTILE)], period_columns
    )
    if not test.is_probability(score):
        direction = -1 if guesses.settings.get("higher_is") == "non-event" else 1
        candidates = [
            name
            for name in shared
            if name in test.probability_columns
            and matches_name(name, names.CONTAINS_SCORE)
            and test.get_monotone_direction(score, name) == direction
        ]
        guesses.select_column("probability", ("it follows from the score's points", lambda: candidates))
    elif guesses.is_guessed("score") and not guesses.settings.keys() & {"higher_is", "predicted_label", "probability"}:
        directions = {
            name: direction
            for name in shared
            if name in test.numeric_columns
            and matches_name(name, names.POINTS)
            and test.sample[name].min() > 1
            and test.sample[name].nunique() > _MAX_GRADES
            and (direction := test.get_monotone_direction(name, score))
        }
        if len(directions) == 1:
            ((points, direction),) = directions.items()
            guesses.set_value("score", points, f"the points that {score!r} follows from")
            guesses.set_value("probability", score, "it follows from the score's points")
            if direction < 0:
                guesses.set_value("higher_is", "non-event", "events have the lower scores")


def guess_grade(guesses: Guesses, test: TableInspector, period_columns: set[str]) -> None:
    """Guess `grade`: categories that divide the score into ranges. Quantiles do not count, since their ranges move."""
    score = test.resolve_name(guesses.settings["score"])
    max_count = min(_MAX_GRADES, test.sample[score].nunique() // _MIN_SCORES_PER_GRADE)
    grades = [
        name
        for name in names.filter_present(test.columns, period_columns)
        if not test.columns[name].has_fractions
        and _MIN_GRADES <= test.sample[name].nunique() <= max_count
        and not matches_name(name, names.QUANTILE)
        and test.is_step_function(name, score)
    ]
    grades = [name for name in grades if matches_name(name, names.GRADE)] or grades
    if grades:
        finest = max(grades, key=lambda name: test.sample[name].nunique())
        guesses.set_default("grade", finest, "its categories are ranges of the score")


def guess_eligible(guesses: Guesses, scored: TableInspector, period_columns: set[str]) -> None:
    """Guess `eligible` from the test sample or a period: a yes/no column without any outcome where it is no."""
    outcome = scored.table.find_column(guesses.settings["outcome"])
    if outcome is None:
        return
    is_known = scored.get_sample_labels(outcome.name).notna()

    def determines_outcomes(name: str) -> bool:
        labels = scored.get_sample_labels(name)
        inside, outside = is_known[labels.isin(ELIGIBLE_LABELS)], is_known[labels.isin(INELIGIBLE_LABELS)]
        return (
            len(outside) >= limits.MIN_DISCLOSED_ROWS and not outside.any() and inside.mean() > _MIN_KNOWN_OUTCOME_SHARE
        )

    # A flag of the outcome being known yet, unlike an approval, changes after the customer is scored.
    flags = [name for name in scored.two_valued_columns if not matches_name(name, names.MATURITY)]
    flags = list(filter(determines_outcomes, names.filter_present(flags, period_columns)))
    guesses.select_column(
        "eligible",
        (
            f"{BY_NAME}, and only its yes rows have outcomes",
            lambda: [name for name in flags if matches_name(name, names.ELIGIBLE)],
        ),
        ("only its yes rows have outcomes", lambda: flags),
    )


def guess_version_column(guesses: Guesses, test: TableInspector, period_columns: set[str]) -> None:
    def list_candidates() -> list[str]:
        return [
            name
            for name in names.filter_present(test.columns, period_columns)
            if matches_name(name, names.MODEL_VERSION) and test.columns[name].value_count == test.count_rows()
        ]

    guesses.select_column("version_column", (BY_NAME, list_candidates))
