"""Queries for the customers that partitions have in common."""

from collections.abc import Sequence
from typing import NamedTuple

from monitor.core.columns import is_outcome_column
from monitor.engines.dataset import build_union, count_shared_ids, merge_column_types
from monitor.engines.protocol import Engine, Partition

# Without ids, different customers can have equal rows, but not this share of them.
MIN_VALUE_MATCH_SHARE = 0.9


class CustomerCounts(NamedTuple):
    """The customers of a period before and after a delivery."""

    stored_count: int
    current_count: int
    shared_count: int

    @classmethod
    def from_row_counts(cls, stored_count: int, current_count: int) -> "CustomerCounts":
        """Return the counts for rows that cannot be identified, assuming that as many as possible are shared."""
        return cls(stored_count, current_count, min(stored_count, current_count))

    def add_moved(self, moved_count: int) -> "CustomerCounts":
        """Return the counts if up to `moved_count` of the missing customers are now in other sources."""
        moved_count = min(moved_count, self.stored_count - self.shared_count)
        return CustomerCounts(self.stored_count, self.current_count + moved_count, self.shared_count + moved_count)


def compare_customers(
    engine: Engine, stored: Sequence[Partition], current: Sequence[Partition], known_outcomes_only: bool
) -> CustomerCounts:
    """Count distinct ids on each side and on both. A row without an id is one customer, who may be any other."""
    partitions = [*stored, *current]
    columns = merge_column_types(partitions)
    key_columns = {"id": columns["id"]} if "id" in columns else columns
    union = build_union(engine, partitions, key_columns | {"outcome": columns["outcome"]}, with_index=True)
    rows = f"{union} WHERE outcome IS NOT NULL" if known_outcomes_only else union
    row_counts = (
        f"count(CASE WHEN partition_index < {len(stored)} THEN 1 END) AS stored_rows, "
        f"count(CASE WHEN partition_index >= {len(stored)} THEN 1 END) AS current_rows"
    )
    groups = f"(SELECT {', '.join(key_columns)}, {row_counts} FROM {rows} GROUP BY {', '.join(key_columns)})"

    def sum_over_groups(*terms: str) -> list[int]:
        sums = ", ".join(f"coalesce(sum({term}), 0)" for term in terms)
        return [int(total) for total in engine.fetch_rows(f"SELECT {sums} FROM {groups}")[0]]

    if "id" in columns:
        stored_count, current_count, max_shared_count = sum_over_groups(
            "CASE WHEN id IS NULL THEN stored_rows ELSE least(stored_rows, 1) END",
            "CASE WHEN id IS NULL THEN current_rows ELSE least(current_rows, 1) END",
            "CASE WHEN id IS NULL THEN stored_rows + current_rows ELSE least(stored_rows, current_rows, 1) END",
        )
        return CustomerCounts(stored_count, current_count, min(stored_count, current_count, max_shared_count))

    ((stored_count, current_count),) = engine.fetch_rows(f"SELECT {row_counts} FROM {rows}")
    if current_count < stored_count:
        # Fewer rows are no loss if only duplicates were removed: every stored row remains, and few remain twice.
        lost_count, distinct_count = sum_over_groups("1 - least(current_rows, 1)", "least(current_rows, 1)")
        if not lost_count and distinct_count >= MIN_VALUE_MATCH_SHARE * current_count:
            stored_count = current_count
    return CustomerCounts.from_row_counts(stored_count, current_count)


def count_shared_customers(engine: Engine, first: Partition, second: Partition) -> int:
    """Count the customers that two partitions share: by id, or without ids by all common columns but the outcome."""
    if "id" in first.columns and "id" in second.columns:
        return count_shared_ids(engine, [first], [second])
    common_names = {name for name in first.columns.keys() & second.columns.keys() if not is_outcome_column(name)}
    columns = {name: sql_type for name, sql_type in merge_column_types([first, second]).items() if name in common_names}
    ((shared_count,),) = engine.fetch_rows(
        "SELECT coalesce(sum(least(in_second, in_either - in_second)), 0) FROM ("
        "SELECT sum(partition_index) AS in_second, count(*) AS in_either "
        f"FROM {build_union(engine, [first, second], columns, with_index=True)} GROUP BY {', '.join(columns)})"
    )
    return int(shared_count) if shared_count >= MIN_VALUE_MATCH_SHARE * min(first.row_count, second.row_count) else 0


def find_conflicting_outcome(engine: Engine, partition: Partition) -> str | None:
    """Return the id of a customer who has two different outcomes in `partition`, if there is one."""
    rows = engine.fetch_rows(
        f"SELECT id FROM {engine.get_relation(partition.table)} WHERE id IS NOT NULL "
        "GROUP BY id HAVING min(outcome) <> max(outcome) ORDER BY id LIMIT 1"
    )
    return str(rows[0][0]) if rows else None
