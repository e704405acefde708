"""Projections of stored partitions: one horizon's outcome, one model version's rows, or only the core columns."""

from collections.abc import Collection, Sequence

from monitor.core.bins import MonitoredColumn
from monitor.core.columns import ELIGIBLE_COLUMN, MODEL_VERSION_COLUMN, PREDICTED_CLASS_COLUMN, is_outcome_column
from monitor.engines import sql
from monitor.engines.classes import list_class_columns
from monitor.engines.dataset import (
    COUNT_COLUMN,
    Dataset,
    PartitionView,
    build_union,
    get_partition_relation,
    merge_column_types,
)
from monitor.engines.protocol import Engine, Partition
from monitor.schemas.measurement import BaselineSpec

# The columns on which a sample's metrics depend.
_CORE_COLUMNS = (
    "id",
    "score",
    "weight",
    COUNT_COLUMN,
    "treated",
    ELIGIBLE_COLUMN,
    MODEL_VERSION_COLUMN,
    PREDICTED_CLASS_COLUMN,
)


def select_outcome(engine: Engine, partitions: Sequence[Partition], column: str) -> list[Partition]:
    """Return `partitions` with `column` as their outcome. Where a partition lacks it, no outcome is known."""

    def select_column(partition: Partition) -> Partition:
        columns = {name: sql_type for name, sql_type in partition.columns.items() if not is_outcome_column(name)}
        sql_type = partition.columns["outcome"]
        outcome = column if column in partition.columns else f"CAST(NULL AS {sql_type})"
        items = ", ".join([*columns, f"{outcome} AS outcome"])
        return _create_view(engine, partition, columns | {"outcome": sql_type}, items)

    return list(map(select_column, partitions))


def select_version(engine: Engine, partitions: Sequence[Partition], raw_values: Collection[str]) -> list[Partition]:
    """Return the rows whose model version is one of `raw_values`. Partitions that have none are omitted."""
    condition = f"{MODEL_VERSION_COLUMN} IN {sql.quote_string_list(raw_values)}"
    return [
        _create_view(engine, partition, partition.columns, ", ".join(partition.columns), condition)
        for partition in partitions
        if not partition.model_versions.keys().isdisjoint(raw_values)
    ]


def select_core_columns(engine: Engine, partitions: Sequence[Partition], spec: BaselineSpec) -> list[Partition]:
    """Return `partitions` with only the columns that metrics depend on. Joining late outcomes copies every column."""
    kept = {*_CORE_COLUMNS, *list_class_columns(spec.options)}
    if spec.probability:
        kept.add(MonitoredColumn(spec.probability, "number").storage_name)

    def select_columns(partition: Partition) -> Partition:
        columns = {name: each for name, each in partition.columns.items() if name in kept or is_outcome_column(name)}
        return _create_view(engine, partition, columns, ", ".join(columns))

    return list(map(select_columns, partitions))


def unite_samples(engine: Engine, samples: Sequence[Sequence[Partition]], names: Sequence[str]) -> list[Dataset]:
    """Return each sample as a dataset of the columns `names`, with types that all samples share."""
    all_columns = merge_column_types([partition for sample in samples for partition in sample])
    columns = {name: all_columns[name] for name in names}
    return [Dataset(engine, build_union(engine, sample, columns), frozenset(columns)) for sample in samples]


def _create_view(
    engine: Engine, partition: Partition, columns: dict[str, str], items: str, condition: str = "TRUE"
) -> PartitionView:
    relation = f"(SELECT {items} FROM {get_partition_relation(engine, partition)} WHERE {condition})"
    return PartitionView(
        partition.table, columns, partition.row_count, relation, model_versions=partition.model_versions
    )
