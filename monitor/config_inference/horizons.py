"""Inference of the outcome's window, and of further outcomes, which must not be monitored as features."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime

from monitor.config_inference import names
from monitor.config_inference.guesses import Guesses
from monitor.config_inference.inspector import TableInspector
from monitor.config_inference.names import matches_name, parse_window
from monitor.config_inference.outcome_column import are_equivalent
from monitor.core import periods
from monitor.core.bins import normalize_name
from monitor.sources.inference import infer_schema
from monitor.sources.values import FALSE_LABELS, TRUE_LABELS


@dataclass(frozen=True)
class ArrivalEvidence:
    """What the files show of when each column's values arrive. All names are normalised."""

    outcome_columns: Collection[str] | None  # of the newest outcomes file, if there is one
    newest_period: str | None = None
    filled_columns: Collection[str] = ()  # those with a value in the newest period

    def is_late(self, name: str, outcome: str) -> bool | None:
        """Return whether the column `name` arrives after the scores, as outcomes do, or None if that is unknown."""
        if normalize_name(name) in (self.outcome_columns or ()):
            return True
        if self.newest_period is None:
            return None
        if normalize_name(name) not in self.filled_columns:
            return True
        if normalize_name(outcome) in self.filled_columns:
            return None
        # It came without the outcome: with the scores, unless its own window has closed since.
        has_closed = periods.has_elapsed(self.newest_period, parse_window(name), datetime.now(UTC).date())
        return None if has_closed and self.outcome_columns is None else False


def guess_horizons(guesses: Guesses, test: TableInspector, evidence: ArrivalEvidence) -> None:
    """Guess `outcome_window` and `horizons` from names such as bad_12m.

    Features have such names too, for a window in the past. Where `evidence` cannot tell them apart, a column is an
    outcome if it is named as an event, and in the manner of the model's outcome.
    """
    outcome = test.resolve_name(guesses.settings["outcome"])
    if window := parse_window(outcome):
        guesses.set_default("outcome_window", window, "from the outcome's name")
    horizons, windowless = {}, []
    for name in test.two_valued_columns:
        if name == outcome or name in guesses.settings.values() or matches_name(name, names.PAST):
            continue
        own_window = parse_window(name)
        is_named = matches_name(names.remove_window(name), names.OUTCOME, names.EVENT_FLAG, names.ARREARS)
        is_outcome = evidence.is_late(name, outcome) if is_named or own_window else False
        if is_outcome or (is_outcome is None and is_named and own_window and _shares_convention(name, outcome)):
            if own_window and (labels := _get_label_settings(guesses, test, name, outcome)) is not None:
                horizons[names.derive_identifier(name)] = {"outcome": name, "outcome_window": own_window, **labels}
            elif not are_equivalent(test, [name, outcome]):
                windowless.append(name)
    if horizons:
        guesses.set_default("horizons", horizons, "further outcomes, with a window in their names")
    if windowless and "features" not in guesses.settings:
        model = guesses.build_config(guesses.settings)
        features = [feature.name for feature in infer_schema(test.engine, test.table, model).features]
        reason = f"without the further outcomes, such as {windowless[0]!r}; to monitor those, add them to horizons"
        guesses.set_value("features", [name for name in features if name not in windowless], reason)


def _shares_convention(name: str, outcome: str) -> bool:
    return bool(parse_window(outcome)) or names.remove_window(name) == names.remove_window(outcome)


def _get_label_settings(guesses: Guesses, test: TableInspector, name: str, outcome: str) -> dict[str, str] | None:
    """Return the settings that the labels of `name` need beyond the outcome's, or None if its event is unknown."""
    labels = set(test.list_labels(name))
    if labels <= set(test.list_labels(outcome)):
        return {}
    if labels <= {*TRUE_LABELS, *FALSE_LABELS}:
        return {"event": TRUE_LABELS[0]} if "event" in guesses.settings else {}
    return None
