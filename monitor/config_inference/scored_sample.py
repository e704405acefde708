"""The inference that `init` and `evaluate` share: how to read one file of scores and outcomes."""

from collections.abc import Callable
from typing import TypeVar

from monitor.api.file_evaluation import query_file
from monitor.config_inference import columns, verification
from monitor.config_inference.guesses import Guesses
from monitor.config_inference.inspector import InspectFile, TableInspector
from monitor.config_inference.multiclass import guess_multiclass
from monitor.config_inference.outcome_column import guess_outcome
from monitor.config_inference.score_column import guess_score
from monitor.core.progress import ProgressCallback
from monitor.errors import InputError
from monitor.sources.files import FileSource

T = TypeVar("T")

# The settings that affect how a file is opened.
_OPEN_SETTINGS = ("task", "score", "outcome", "count", "event", "decimal", "sheet", "encoding")


def build_file_inspector(guesses: Guesses, progress: ProgressCallback) -> InspectFile:
    """Return a function that opens a file with the settings that `guesses` has at the time of the call."""

    def inspect_file(source: FileSource, query: Callable[[TableInspector], T]) -> T:
        progress(f"inspecting {source.name}")
        model = guesses.build_config(_OPEN_SETTINGS)
        return query_file(source, model, lambda engine, table: query(TableInspector(engine, table, model)))

    return inspect_file


def infer_sample_settings(guesses: Guesses, sample: TableInspector, period_columns: set[str]) -> None:
    """Guess and verify the settings that the metrics of `sample` depend on.

    `period_columns` has the normalised column names of the newest period, if there is one.
    """
    if not any(profile.value_count for profile in sample.columns.values()):
        raise InputError(sample.table.name, "it has no rows", "Export it again.")
    columns.guess_weight(guesses, sample)
    if guess_multiclass(guesses, sample, period_columns):
        return
    guess_score(guesses, sample)
    guess_outcome(guesses, sample, period_columns)
    columns.guess_task(guesses, sample)
    if guesses.task.has_events:
        columns.guess_event(guesses, sample)
        verification.verify_predictions(guesses, sample)
        verification.verify_ranking(guesses, sample)
    else:
        verification.verify_correlation(guesses, sample)
