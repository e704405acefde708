"""Evaluation of one file, without a config file or a store."""

from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from monitor.api.evaluation import Evaluation
from monitor.config import ModelConfig
from monitor.engines import counting
from monitor.engines.classes import index_classes
from monitor.engines.dataset import Dataset, count_usable_rows
from monitor.engines.duckdb import DuckDBEngine, connect_duckdb
from monitor.engines.protocol import Engine
from monitor.errors import InputError
from monitor.evaluation.baseline_spec import get_metric_options
from monitor.evaluation.samples import measure_sample
from monitor.schemas.measurement import ColumnSchema
from monitor.sources.classes import infer_classes
from monitor.sources.files import FileSource
from monitor.sources.inference import infer_non_events, inspect_predictions, validate_weights
from monitor.sources.selection import build_selection, list_numeric_columns, open_value_parser, read_source
from monitor.sources.table import Table

T = TypeVar("T")

PARSE_SETTINGS = (
    *("score", "outcome", "weight", "count", "predicted_label"),
    *("event", "non_event", "decimal", "sheet", "encoding"),
)


def evaluate_source(source: FileSource, model: ModelConfig) -> Evaluation:
    """Compute the metrics of the scores in `source`."""
    return query_file(source, model, lambda engine, table: evaluate_table(engine, table, model))


def query_file(source: FileSource, model: ModelConfig, query: Callable[[DuckDBEngine, Table], T]) -> T:
    """Open `source` in a temporary in-memory engine, and return the result of `query` on its table."""
    source.get_signature()  # rejects a missing or oversized file
    with TemporaryDirectory() as directory, connect_duckdb(":memory:", Path(directory)) as connection:
        engine = DuckDBEngine(connection, Path(directory))
        return read_source(source, engine, model, lambda table: query(engine, table))


def evaluate_table(
    engine: Engine, table: Table, model: ModelConfig, classes: Sequence[str] | None = None, allow_empty: bool = False
) -> Evaluation:
    """Compute the metrics of the scores in `table`. The `classes` of a multiclass model are inferred by default."""
    for name in filter(None, (*model.score_columns, model.outcome, model.weight)):
        table.require_column(name)
    validate_weights(engine, table, model)
    schema = ColumnSchema(
        non_events=infer_non_events(engine, table, model), classes=tuple(classes or infer_classes(engine, table, model))
    )
    inspect_predictions(engine, table, model, schema.non_events)
    # The role "train" selects scores and outcomes, without features or periods.
    with open_value_parser(engine, table, model, list_numeric_columns(table, model, schema, "train")) as parser:
        selection = build_selection(parser, model, schema, "train")
        with engine.create_temp_table(selection.query) as relation:
            dataset, row_counts = count_usable_rows(Dataset(engine, relation, frozenset(selection.columns)))
            # Empty arrays have undefined metrics, but an empty file is a failed export.
            if not (row_counts.rows_read or allow_empty):
                raise InputError(table.name, "it has no rows", "Export it again.")
            options = get_metric_options(model, schema.classes)
            dataset = index_classes(dataset, options)
            sample = measure_sample(dataset, options) if options.classes else None
            return Evaluation(model, counting.count_scores(dataset), row_counts, schema.classes, sample)
