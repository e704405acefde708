"""Inference of whether the outcomes files list all customers, or only those with the event."""

from collections.abc import Sequence
from functools import partial

from monitor.config import ModelConfig
from monitor.config_inference.guesses import Guesses
from monitor.config_inference.inspector import InspectFile, TableInspector
from monitor.core.bins import normalize_name
from monitor.errors import UsageError
from monitor.sources.files import FileSource
from monitor.sources.selection import get_outcome_labels


def guess_outcomes_list(guesses: Guesses, files: Sequence[FileSource], inspect_file: InspectFile) -> None:
    """Set `outcomes_list` to "events" only if no outcomes file has a non-event or an empty outcome."""
    if "outcomes_list" in guesses.settings:
        return
    model = guesses.build_config(["score", "outcome", "id", "event", "horizons"])
    has_evidence = False
    for source in reversed(files):
        has_only_events = inspect_file(source, partial(_has_only_events, model=model))
        if has_only_events is False:
            return
        has_evidence |= has_only_events is True
    if has_evidence:
        guesses.set_value("outcomes_list", "events", "the outcomes files list only customers with the event")


def _has_only_events(outcomes: TableInspector, model: ModelConfig) -> bool | None:
    """Return whether every row is an event, or None if the file has no rows for the outcome column."""
    row_count = outcomes.count_rows()
    if column := outcomes.table.find_column(model.outcome):
        if not row_count:
            return None
        event_labels, _ = get_outcome_labels(model)
        is_complete = outcomes.columns[column.name].value_count == row_count
        return is_complete and set(outcomes.list_labels(column.name)) <= set(event_labels)
    if any(map(outcomes.table.find_column, model.outcome_columns)):
        return None
    other_columns = [
        name
        for name, profile in outcomes.columns.items()
        if not profile.is_date and normalize_name(name) != normalize_name(model.id or "")
    ]
    if row_count and any(len(outcomes.list_labels(name)) in (0, 2) for name in other_columns):
        # That column may be the outcome under another name, whose non-events or empty values would become events.
        raise UsageError(
            f"{outcomes.table.name} has no column {model.outcome!r}. Rename its outcome column; or, if it lists only "
            "the customers who had the event, pass --outcomes-list events."
        )
    return True
