"""Row-by-row comparison of a delivered partition with the stored partitions of the same period."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from typing import NamedTuple

from monitor.core.columns import is_outcome_column
from monitor.engines.dataset import build_union, merge_column_types
from monitor.engines.protocol import Engine, Partition

# Each row's day, as `date.toordinal()`. It is not in `Partition.columns`, so it affects no digest or measurement.
DAY_COLUMN = "row_day"
# The position of a stored row relative to the delivery's date range.
ZONES = ("inside", "boundary", "outside")


class RowGroup(NamedTuple):
    """Stored rows with one zone, and with or without a delivered counterpart."""

    zone: str
    is_matched: bool


@dataclass(frozen=True)
class Comparison:
    """The stored rows, each paired with at most one delivered row."""

    engine: Engine
    relation: str  # the stored rows, with the columns partition_index, zone, is_matched and is_identical
    row_counts: Mapping[RowGroup, int]
    identical_counts: Mapping[RowGroup, int]  # rows whose counterpart has equal values
    key_columns: str  # the SQL list of the columns that rows are paired on

    @property
    def has_ids(self) -> bool:
        return self.key_columns == "id"

    def count_distinct(self, zones: Collection[str]) -> int:
        """Return the number of distinct customers in `zones`."""
        condition = " OR ".join(f"zone = '{zone}'" for zone in zones)
        # A row without an id is a customer of its own.
        keys = "id, CASE WHEN id IS NULL THEN occurrence END" if self.has_ids else self.key_columns
        query = f"SELECT count(*) FROM (SELECT 1 AS one FROM {self.relation} WHERE {condition} GROUP BY {keys})"
        return int(self.engine.fetch_rows(query)[0][0])

    def build_query(self, indexes: Collection[int], groups: Collection[RowGroup], columns: Mapping[str, str]) -> str:
        """Return SQL for the rows in `groups` of the stored partitions at `indexes`."""
        items = ", ".join(f"CAST({name} AS {sql_type}) AS {name}" for name, sql_type in columns.items())
        condition = " OR ".join(f"(zone = '{zone}' AND is_matched = {is_matched})" for zone, is_matched in groups)
        index_list = ", ".join(map(str, indexes))
        return f"SELECT {items} FROM {self.relation} WHERE partition_index IN ({index_list}) AND ({condition})"


def add_day_column(partition: Partition) -> Partition:
    return replace(partition, columns=partition.columns | {DAY_COLUMN: "INTEGER"})


def build_zone_expression(day_range: tuple[date, date] | None, starts_within_period: bool) -> str:
    """Return SQL for a stored row's zone, given the delivery's first and last day."""
    uncertain = "'boundary'" if starts_within_period else "'inside'"
    if day_range is None:
        return uncertain
    first, last = (day.toordinal() for day in day_range)
    return (
        f"CASE WHEN {DAY_COLUMN} IS NULL OR {DAY_COLUMN} = {first} THEN {uncertain} "
        f"WHEN {DAY_COLUMN} BETWEEN {first} AND {last} THEN 'inside' ELSE 'outside' END"
    )


@contextmanager
def compare_rows(
    engine: Engine, stored: Sequence[Partition], delivered: Partition, zone_expression: str, known_outcomes_only: bool
) -> Iterator[Comparison]:
    """Pair each delivered row with at most one stored row: by id, or without ids by all values but the outcome."""
    partitions = [*stored, delivered]
    columns = merge_column_types(partitions) | {DAY_COLUMN: "INTEGER"}
    common_columns = [name for name in delivered.columns if all(name in partition.columns for partition in stored)]
    keys = "id" if "id" in common_columns else ", ".join(name for name in common_columns if not is_outcome_column(name))
    values = ", ".join(delivered.columns)
    rows = (
        f"SELECT *, {zone_expression} AS zone, "
        f"CASE WHEN partition_index = {len(stored)} THEN 1 ELSE 0 END AS is_delivered "
        f"FROM {build_union(engine, partitions, columns, with_index=True)}"
    )
    if known_outcomes_only:
        rows += " WHERE outcome IS NOT NULL"
    # Among stored rows with one key, those within the date range are paired first, then the equal, then the newest.
    in_range_first = "CASE WHEN zone = 'outside' THEN 1 ELSE 0 END"
    identical = (
        f"SELECT *, row_number() OVER (PARTITION BY {values}, is_delivered ORDER BY {in_range_first}, "
        f"{DAY_COLUMN} DESC) <= sum(is_delivered) OVER (PARTITION BY {values}) AS is_identical FROM ({rows})"
    )
    numbered = (
        f"SELECT *, row_number() OVER (PARTITION BY {keys}, is_delivered ORDER BY {in_range_first}, "
        f"is_identical DESC, {DAY_COLUMN} DESC, {values}) AS occurrence, "
        f"sum(is_delivered) OVER (PARTITION BY {keys}) AS delivered_count FROM ({identical})"
    )
    query = f"SELECT *, occurrence <= delivered_count AS is_matched FROM ({numbered}) WHERE is_delivered = 0"
    engine.configure_memory(len(columns))
    with engine.create_temp_table(query) as relation:
        counts = engine.fetch_rows(
            "SELECT zone, is_matched, count(*), count(CASE WHEN is_identical THEN 1 END) "
            f"FROM {relation} GROUP BY zone, is_matched"
        )
        yield Comparison(
            engine,
            relation,
            {RowGroup(zone, is_matched): count for zone, is_matched, count, _ in counts},
            {RowGroup(zone, is_matched): count for zone, is_matched, _, count in counts},
            keys,
        )


def count_outcomes(engine: Engine, partition: Partition) -> int:
    return int(engine.fetch_rows(f"SELECT count(outcome) FROM {engine.get_relation(partition.table)}")[0][0])


def find_day_range(engine: Engine, partition: Partition) -> tuple[date, date]:
    ((first, last),) = engine.fetch_rows(
        f"SELECT min({DAY_COLUMN}), max({DAY_COLUMN}) FROM {engine.get_relation(partition.table)}"
    )
    return date.fromordinal(first), date.fromordinal(last)
