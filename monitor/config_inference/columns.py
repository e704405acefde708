"""Inference of the task, the outcome's labels, and the id, weight and fold columns."""

from collections.abc import Sequence

from monitor.config_inference import names
from monitor.config_inference.guesses import BY_NAME, Guesses, build_ambiguity_error
from monitor.config_inference.inspector import TableInspector
from monitor.config_inference.names import matches_name
from monitor.config_inference.outcome_column import MAX_OUTCOME_LABELS
from monitor.config_inference.predictions import find_separated_columns, list_constant_predictions
from monitor.core import formatting
from monitor.core.bins import normalize_category, normalize_name
from monitor.errors import UsageError
from monitor.sources.values import FALSE_LABELS, TRUE_LABELS

_MIN_DISTINCT_ID_RATIO = 0.5


def guess_task(guesses: Guesses, test: TableInspector) -> None:
    """Guess a regression if the outcome is numeric and has more values than a set of classes would."""
    outcome = test.resolve_name(guesses.settings["outcome"])
    labels = test.list_labels(outcome)
    if outcome not in test.numeric_columns or len(labels) <= 2 or guesses.settings.keys() & {"task", "event"}:
        return
    if len(labels) <= MAX_OUTCOME_LABELS:
        raise UsageError(
            f"{outcome!r} has the values {formatting.format_list(sorted(labels))}. If these are classes, name the "
            "event with --event, or pass --task multiclass. If they are amounts, pass --task regression."
        )
    guesses.set_value("task", "regression", "the outcome is a number with many values")


def guess_event(guesses: Guesses, test: TableInspector) -> None:
    """Guess `event` and `non_event`, unless the outcome's labels are boolean."""
    outcome = test.resolve_name(guesses.settings["outcome"])
    labels = test.list_labels(outcome)
    if len(labels) < 2:
        raise UsageError(f"{test.table.name} needs both events and non-events in {outcome!r} to be a baseline.")
    if set(labels) <= {*TRUE_LABELS, *FALSE_LABELS}:
        return
    if "event" not in guesses.settings:
        if len(labels) == 2:
            _select_event(guesses, test, outcome)
        if "event" not in guesses.settings:
            raise build_ambiguity_error("event", test.list_common_labels(outcome))
    event = normalize_category(str(guesses.settings["event"]))
    if event not in labels:
        raise build_ambiguity_error("event", test.list_common_labels(outcome))
    if len(labels) > 2:
        guesses.set_default("non_event", sorted(set(labels) - {event}), "every other value of the outcome")


def _select_event(guesses: Guesses, test: TableInspector, outcome: str) -> None:
    labels, score = test.list_labels(outcome), test.resolve_name(guesses.settings["score"])
    constants = [test.list_labels(name) for name in test.columns if matches_name(name, names.EVENT_LABEL)]

    def list_rare_predicted_label() -> list[str]:
        """Return the rarer label if a tool wrote its probability only. With both, the tool has chosen no event."""
        if not test.is_probability(score) or test.find_complements(score):
            return []
        if any(test.list_labels(name) == labels[:1] for name in list_constant_predictions(test)):
            return labels[1:] if test.sample[score].max() < 0.5 else []
        columns = [name for name in find_separated_columns(test, score) if set(test.list_labels(name)) == set(labels)]
        if not columns:
            return []
        mean_scores = test.sample[score].groupby(test.sample[columns[0]]).mean()
        return [labels[1]] if normalize_category(str(mean_scores.idxmax())) == normalize_category(labels[1]) else []

    guesses.select_column(
        "event",
        (
            BY_NAME,
            lambda: [
                label
                for label in labels
                if matches_name(label, names.EVENT, "yes|true") or label == normalize_name(outcome)
            ],
        ),
        ("the file names it as the positive class", lambda: [label for label in labels if [label] in constants]),
        ("the rarer label, and the one that high scores predict", list_rare_predicted_label),
    )


def guess_id(guesses: Guesses, test: TableInspector, other_headers: Sequence[set[str]], *, is_required: bool) -> None:
    """Guess `id`, which must also be in each of `other_headers`, the normalised column names of the other files."""
    assigned = set(map(normalize_name, guesses.build_config(["task", "score", "outcome"]).role_columns))
    candidates = [
        name
        for name, profile in test.columns.items()
        if normalize_name(name) not in assigned
        and not profile.is_date
        and all(normalize_name(name) in header for header in other_headers)
    ]
    named_ids = [
        name for name in candidates if matches_name(name, names.ID) and not matches_name(name, names.MODEL_VERSION)
    ]
    # A row's number identifies a customer only if outcomes have nothing else to be joined on.
    named_ids = [name for name in named_ids if not matches_name(name, names.ROW_NUMBER)] or named_ids * is_required

    def is_unique(name: str) -> bool:
        return test.compute_distinct_ratio(name) == 1

    def is_plausible_id(name: str) -> bool:
        return is_required or test.compute_distinct_ratio(name) > _MIN_DISTINCT_ID_RATIO

    def is_key_column(name: str) -> bool:
        return (
            name in candidates
            and not matches_name(name, names.ROW_NUMBER)
            and is_unique(name)
            and (name not in test.numeric_columns or test.is_integer(name))
        )

    guesses.select_column(
        "id",
        (f"{BY_NAME}, and no value repeats", lambda: list(filter(is_unique, named_ids))),
        (BY_NAME, lambda: list(filter(is_plausible_id, named_ids))),
        ("the first column, and no value repeats", lambda: list(filter(is_key_column, list(test.columns)[:1]))),
    )
    if "id" in guesses.settings:
        test.table.require_column(guesses.settings["id"])
    elif is_required:
        raise build_ambiguity_error("id", candidates or test.columns)


def guess_weight(guesses: Guesses, test: TableInspector) -> None:
    for name in test.columns:
        if matches_name(name, names.WEIGHT) and test.is_valid_weight(name):
            guesses.set_default("weight", name, BY_NAME)


def guess_fold(guesses: Guesses, test: TableInspector) -> None:
    for name in test.columns:
        if matches_name(name, names.FOLD) and len(test.list_labels(name)) > 1:
            guesses.set_default("fold", name, BY_NAME)
