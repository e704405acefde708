"""Assigning outcomes that state no period to the period in which each id was scored."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from monitor.config import ModelConfig
from monitor.core.bins import normalize_name
from monitor.engines import sql
from monitor.engines.dataset import build_union, merge_column_types
from monitor.engines.protocol import Engine
from monitor.errors import InputError
from monitor.sources.dates import contains_date
from monitor.sources.selection import Selection
from monitor.sources.table import Source, Table
from monitor.store.loads import StoredPartition

_HINT = "Put the period in which the customers were scored in the file's name, or in a column named period."


def is_undated(source: Source, header: Iterable[str], model: ModelConfig) -> bool:
    """Return whether neither the name nor a column of a source of outcomes gives their period."""
    period_names = {"period", normalize_name(model.period_column or "period")}
    return period_names.isdisjoint(map(normalize_name, header)) and not any(map(contains_date, source.period_names))


@contextmanager
def select_scored_periods(
    engine: Engine, table: Table, model: ModelConfig, selection: Selection, scores: Sequence[StoredPartition]
) -> Iterator[Selection]:
    """Yield the outcomes of `selection` whose id is in `scores`, with that partition's period as period_text.

    Raises InputError if one of the ids was scored in several periods, or if none was scored at all.
    """
    readable = [
        partition
        for partition in scores
        if "id" in partition.columns and not partition.pruned and partition.engine == model.engine
    ]
    if not readable or model.id is None:
        raise InputError(table.name, "it gives no period, and there are no scored ids to find it by", _HINT)
    id_column = table.require_column(model.id)
    id_type = merge_column_types(readable)["id"]
    id_type = id_type if id_type == selection.columns["id"] else "VARCHAR"
    labels = ", ".join(f"({index}, {sql.quote_string(partition.period)})" for index, partition in enumerate(readable))
    periods_by_id = (
        "SELECT id AS scored_id, min(label) AS period_text, max(label) AS last_period "
        f"FROM {build_union(engine, readable, {'id': id_type}, with_index=True)} AS scores "
        f"JOIN (VALUES {labels}) AS labels(label_index, label) ON partition_index = label_index GROUP BY id"
    )
    query = (
        f"SELECT * FROM ({selection.query}) AS outcomes "
        f"LEFT JOIN ({periods_by_id}) AS scored ON CAST(id AS {id_type}) = scored_id"
    )
    with engine.create_temp_table(query) as relation:
        ((row_count, matched_count, ambiguous_count),) = engine.fetch_rows(
            f"SELECT count(*), count(scored_id), count(CASE WHEN period_text <> last_period THEN 1 END) FROM {relation}"
        )
        location = f"column {id_column.name!r}"
        if ambiguous_count:
            problem = f"it gives no period, and {ambiguous_count:,} of its ids were scored in more than one"
            raise InputError(table.name, problem, _HINT, location=location)
        if row_count and not matched_count and len(readable) == len(scores):
            problem = "it gives no period, and none of its ids has been scored"
            raise InputError(table.name, problem, f"Write the ids as in the scores. {_HINT}", location=location)
        query = f"SELECT {', '.join(selection.columns)}, period_text FROM {relation} WHERE scored_id IS NOT NULL"
        yield Selection(query, selection.columns, id_column)
