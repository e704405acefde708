"""The tables that hold customers' rows. A table is orphaned unless a committed partition refers to it."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from monitor.core.columns import MODEL_VERSION_COLUMN
from monitor.core.limits import MAX_MODEL_VERSIONS
from monitor.core.serialization import compute_digest
from monitor.engines.protocol import Engine, Partition
from monitor.ingestion.context import ModelContext


def create_partition(engine: Engine, model_name: str, query: str, columns: dict[str, str]) -> Partition:
    """Write the result of `query` to a new table, whose name identifies the model."""
    table = f"{_get_table_prefix(model_name)}{uuid.uuid4().hex[:16]}"
    engine.create_table(table, query)
    relation = engine.get_relation(table)
    if MODEL_VERSION_COLUMN not in columns:
        return Partition(table, columns, engine.fetch_rows(f"SELECT count(*) FROM {relation}")[0][0])
    query = f"SELECT {MODEL_VERSION_COLUMN}, count(*) FROM {relation} GROUP BY 1 ORDER BY 1"
    versions = dict(engine.fetch_rows(f"{query} LIMIT {MAX_MODEL_VERSIONS + 1}"))
    return Partition(table, columns, sum(versions.values()), model_versions=versions)


def fingerprint_partition(engine: Engine, partition: Partition) -> str:
    return engine.compute_fingerprint(engine.get_relation(partition.table), list(partition.columns))


@contextmanager
def cleanup_staging_tables(context: ModelContext) -> Iterator[None]:
    """On exit, drop the orphaned tables, including those of a killed run.

    The tables of the config's other models are left to those models, which may be about to commit them.
    """
    try:
        yield
    finally:
        other_prefixes = tuple(_get_table_prefix(name) for name in context.config.models if name != context.name)
        for table in set(context.engine.list_tables()) - context.store.loads.list_tables():
            if not table.startswith(other_prefixes):
                context.engine.drop_table(table)


def _get_table_prefix(model_name: str) -> str:
    return f"part_{compute_digest(model_name)[:8]}_"
