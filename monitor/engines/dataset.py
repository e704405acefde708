"""A sample as one SQL relation: the union of its partitions, joined with late outcomes and filtered to usable rows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self, TypeVar

from monitor.core import limits
from monitor.core.columns import ELIGIBLE_COLUMN
from monitor.engines import sql
from monitor.engines.duckdb import DuckDBEngine
from monitor.engines.protocol import NO_LATE_OUTCOMES, Engine, LateOutcomes, Partition
from monitor.schemas.sample import RowCounts

T = TypeVar("T")

# In a grouped table, the number of customers that a row represents.
COUNT_COLUMN = "customer_count"

# The value of a column in a partition that lacks it. Any other column is NULL.
_COLUMN_DEFAULTS = {"weight": "1", COUNT_COLUMN: "1", "treated": "FALSE", ELIGIBLE_COLUMN: "TRUE"}
# DuckDB spills a large distinct count to disk, but still runs out of memory at some tens of millions of values.
_MAX_DISTINCT_VALUES_PER_QUERY = 12_500_000


@dataclass(frozen=True)
class PartitionView(Partition):
    """Some rows or columns of a stored partition. `row_count` is an upper bound."""

    relation: str


@dataclass(frozen=True)
class Dataset:
    """A relation with the columns score and outcome, and optionally id, weight, customer_count, treated and features.

    Its methods build SQL and run no query.
    """

    engine: Engine
    relation: str
    columns: frozenset[str]
    max_row_count: float = math.inf  # an upper bound on the number of rows
    repeated_id_count: int = 0  # an upper bound on the number of rows minus the number of customers

    def filter_rows(self, condition: str) -> Self:
        return replace(self, relation=f"(SELECT * FROM {self.relation} WHERE {condition})")

    def filter_finite(self, column: str) -> Self:
        return self.filter_rows(_build_finite_condition(column))

    def select_columns(self, *columns: str) -> Self:
        """Keep only `columns`, the weight and the count. A query with fewer columns is planned faster."""
        selected = frozenset(columns) | (self.columns & {"weight", COUNT_COLUMN})
        relation = f"(SELECT {', '.join(sorted(selected))} FROM {self.relation})"
        return replace(self, relation=relation, columns=selected)

    def assign_columns(self, **expressions: str) -> Self:
        """Add or replace columns. Each SQL expression refers to the present ones."""
        items = [*sorted(self.columns - expressions.keys()), *(f"{sql} AS {name}" for name, sql in expressions.items())]
        relation = f"(SELECT {', '.join(items)} FROM {self.relation})"
        return replace(self, relation=relation, columns=self.columns.union(expressions))

    def filter_eligible(self) -> Self:
        """Keep the rows that can have an outcome."""
        return self.filter_rows(ELIGIBLE_COLUMN) if ELIGIBLE_COLUMN in self.columns else self

    def reweight_rows(self, cuts: Sequence[float], factors: Sequence[float]) -> Self:
        """Multiply each weight by `factors[i]`, where `i` is the number of `cuts` at or below the row's score."""
        multiplier = sql.build_step_expression("score", cuts, [sql.format_double(factor) for factor in factors])
        return self.assign_columns(weight=f"weight * {multiplier}" if "weight" in self.columns else multiplier)

    def build_sum(self, term: str) -> str:
        """Return SQL for the sum of `term` over customers: a grouped row counts `customer_count` times."""
        return f"sum({COUNT_COLUMN} * {term})" if COUNT_COLUMN in self.columns else f"sum({term})"

    def build_count(self, condition: str | None = None) -> str:
        """Return SQL for the number of customers that meet `condition`. A row without a count is one customer."""
        if COUNT_COLUMN in self.columns:
            customer_count = f"CASE WHEN {condition or 'TRUE'} THEN coalesce({COUNT_COLUMN}, 1) END"
            return f"CAST(coalesce(sum({customer_count}), 0) AS BIGINT)"
        return f"count(CASE WHEN {condition} THEN 1 END)" if condition else "count(*)"

    def build_weight_sums(self) -> list[str]:
        """Return SQL for the row count and, if there are weights, the sums of the weights and of their squares."""
        terms = ("weight", "weight * weight") if "weight" in self.columns else ()
        return [self.build_count(), *map(self.build_sum, terms)]


def expand_weight_sums(sums: Sequence[T]) -> tuple[T, T, T]:
    """Return the row count, weight and squared weight. Without weights, all three are the count in `sums`."""
    row_count, *weight_sums = sums
    weight, squared_weight = weight_sums or (row_count, row_count)
    return row_count, weight, squared_weight


def merge_column_types(partitions: Sequence[Partition]) -> dict[str, str]:
    """Return the SQL type of every column of `partitions`. A column with several types, such as id, becomes text."""
    columns: dict[str, str] = {}
    for partition in partitions:
        for name, sql_type in partition.columns.items():
            columns[name] = sql_type if columns.get(name, sql_type) == sql_type else "VARCHAR"
    return columns


def get_partition_relation(engine: Engine, partition: Partition) -> str:
    return partition.relation if isinstance(partition, PartitionView) else engine.get_relation(partition.table)


def build_union(
    engine: Engine, partitions: Sequence[Partition], columns: Mapping[str, str], with_index: bool = False
) -> str:
    """Return a relation with the rows of `partitions`. `with_index` adds the column `partition_index`."""
    if len(partitions) == 1 and partitions[0].columns == columns and not with_index:
        return get_partition_relation(engine, partitions[0])

    def build_select(index: int, partition: Partition) -> str:
        items = []
        for name, sql_type in columns.items():
            value = name if name in partition.columns else _COLUMN_DEFAULTS.get(name, "NULL")
            items.append(name if partition.columns.get(name) == sql_type else f"CAST({value} AS {sql_type}) AS {name}")
        if with_index:
            items.append(f"{index} AS partition_index")
        return f"SELECT {', '.join(items)} FROM {get_partition_relation(engine, partition)}"

    return f"({' UNION ALL '.join(build_select(index, partition) for index, partition in enumerate(partitions))})"


@contextmanager
def open_dataset(
    engine: Engine,
    scores: Sequence[Partition],
    outcomes: LateOutcomes = NO_LATE_OUTCOMES,
    missing_score_codes: Sequence[float] = (),
) -> Iterator[tuple[Dataset, RowCounts]]:
    """Yield a sample's usable rows and its row counts. A score among `missing_score_codes` is missing."""
    with join_outcomes(engine, scores, outcomes) as (joined, (matched_count, unmatched_count)):
        dataset = Dataset(engine, joined.relation, frozenset(joined.columns))
        if ELIGIBLE_COLUMN in dataset.columns:
            # Exports often give a declined applicant the label of a non-event.
            dataset = dataset.assign_columns(outcome=f"CASE WHEN {ELIGIBLE_COLUMN} THEN outcome END")
        dataset, row_counts = count_usable_rows(dataset, missing_score_codes)
        yield dataset, replace(row_counts, matched_outcomes=matched_count, unmatched_outcomes=unmatched_count)


@contextmanager
def join_outcomes(
    engine: Engine, scores: Sequence[Partition], outcomes: LateOutcomes
) -> Iterator[tuple[PartitionView, tuple[int, int]]]:
    """Yield all rows of `scores` with their latest outcomes, and the numbers of matched and unmatched `outcomes`."""
    columns, row_count = merge_column_types([*scores, *outcomes.partitions]), sum(each.row_count for each in scores)
    relation = build_union(engine, scores, columns)
    engine.configure_memory(len(columns))
    if not outcomes.partitions:
        yield PartitionView("", columns, row_count, relation), (0, 0)
        return
    with engine.create_temp_table(_build_latest_outcomes(engine, outcomes.partitions, columns)) as latest:
        ((outcome_count, unmatched_count),) = engine.fetch_rows(
            f"SELECT (SELECT count(*) FROM {latest}), count(*) "
            f"FROM {latest} AS late ANTI JOIN {relation} AS scored ON late.id = scored.id"
        )
        candidates = "late.outcome, scored.outcome"
        if outcomes.absent_is_non_event:
            candidates += ", CASE WHEN scored.id IS NOT NULL THEN 0 END"
        other_columns = ", ".join(f"scored.{name}" for name in columns if name != "outcome")
        with engine.create_temp_table(
            f"SELECT {other_columns}, coalesce({candidates}) AS outcome "
            f"FROM {relation} AS scored LEFT JOIN {latest} AS late ON scored.id = late.id"
        ) as joined:
            yield PartitionView("", columns, row_count, joined), (outcome_count - unmatched_count, unmatched_count)


def count_usable_rows(dataset: Dataset, missing_score_codes: Sequence[float] = ()) -> tuple[Dataset, RowCounts]:
    """Return the usable rows of `dataset`, and the number of rows excluded for each reason."""
    is_grouped = COUNT_COLUMN in dataset.columns
    # Each condition includes the ones before it.
    code_conditions = (f"score <> {sql.format_double(code)}" for code in missing_score_codes)
    has_score = " AND ".join(["score IS NOT NULL", *code_conditions])
    is_finite = f"{has_score} AND {_build_finite_condition('score')}"
    has_weight = f"{is_finite} AND weight > 0" if "weight" in dataset.columns else is_finite
    is_usable = f"{has_weight} AND {COUNT_COLUMN} > 0" if is_grouped else has_weight
    conditions = (None, has_score, is_finite, is_usable, f"{is_usable} AND outcome IS NOT NULL", has_weight)
    is_ineligible = [f"{is_usable} AND NOT {ELIGIBLE_COLUMN}"] if ELIGIBLE_COLUMN in dataset.columns else []
    items = ", ".join(map(dataset.build_count, (*conditions, *is_ineligible)))
    row_counts = RowCounts.from_filter_counts(*dataset.engine.fetch_rows(f"SELECT {items} FROM {dataset.relation}")[0])
    dataset = replace(dataset, max_row_count=row_counts.rows_read)
    if "id" in dataset.columns:
        query = f"SELECT count(id), {dataset.build_count('id IS NULL')} FROM {dataset.relation}"
        ((id_count, missing_id_count),) = dataset.engine.fetch_rows(query)
        repeated_id_count = id_count - count_distinct(dataset, "id", id_count)
        row_counts = replace(row_counts, repeated_ids=repeated_id_count, missing_ids=missing_id_count)
        # In a grouped table, an id does not identify a customer.
        dataset = replace(dataset, repeated_id_count=0 if is_grouped else repeated_id_count)
    return dataset.filter_rows(is_usable) if row_counts.set_aside or is_grouped else dataset, row_counts


def count_distinct(dataset: Dataset, column: str, max_value_count: int) -> int:
    """Return the exact number of distinct values of `column`, which has at most `max_value_count` non-NULL values."""
    query = f"SELECT count(DISTINCT {column}) FROM {dataset.relation}"
    bucket_count = math.ceil(max_value_count / _MAX_DISTINCT_VALUES_PER_QUERY)
    queries = [query]
    if bucket_count > 1 and isinstance(dataset.engine, DuckDBEngine):
        queries = [f"{query} WHERE hash({column}) % {bucket_count} = {bucket}" for bucket in range(bucket_count)]
    return sum(int(dataset.engine.fetch_rows(query)[0][0]) for query in queries)


def count_shared_ids(engine: Engine, first: Sequence[Partition], second: Sequence[Partition]) -> int:
    """Return the number of distinct ids that are in both samples; 0 if either has no id column."""
    if not all(any("id" in partition.columns for partition in sample) for sample in (first, second)):
        return 0
    columns = {"id": merge_column_types([*first, *second])["id"]}
    left, right = (build_union(engine, sample, columns) for sample in (first, second))
    query = f"SELECT count(DISTINCT a.id) FROM {left} AS a SEMI JOIN {right} AS b ON a.id = b.id"
    return int(engine.fetch_rows(query)[0][0])


def _build_finite_condition(column: str) -> str:
    return f"abs({column}) < {limits.MAX_FINITE_VALUE}"


def _build_latest_outcomes(engine: Engine, outcomes: Sequence[Partition], columns: Mapping[str, str]) -> str:
    relation = build_union(engine, outcomes, {name: columns[name] for name in ("id", "outcome")}, with_index=True)
    from_clause = f"FROM {relation} WHERE outcome IS NOT NULL"
    return (
        f"SELECT id, arg_max(outcome, partition_index) AS outcome {from_clause} AND id IS NOT NULL GROUP BY id "
        f"UNION ALL SELECT id, outcome {from_clause} AND id IS NULL"
    )
