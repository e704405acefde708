"""Applying the conflict rules to one period of a delivery and the stored partitions that it succeeds."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from monitor.core import formatting, periods
from monitor.core.columns import is_outcome_column
from monitor.core.serialization import compute_digest
from monitor.engines import matching, overlap
from monitor.engines.dataset import merge_column_types
from monitor.engines.matching import Comparison, RowGroup
from monitor.engines.overlap import CustomerCounts
from monitor.engines.protocol import Engine
from monitor.engines.views import select_outcome
from monitor.errors import InputError
from monitor.ingestion import conflict_rules as rules
from monitor.ingestion.conflict_rules import DateRange, Extent, Overlap
from monitor.ingestion.shortfalls import build_loads_command, measure_shortfall
from monitor.ingestion.tables import create_partition, fingerprint_partition
from monitor.store.loads import LossKind, Shortfall, StoredPartition


@dataclass(frozen=True)
class Resolution:
    """The changes that a delivery makes to the store."""

    added: list[StoredPartition] = field(default_factory=list)
    superseded: list[StoredPartition] = field(default_factory=list)
    # Copies of the superseded rows that remain current. Each still refers to the load that it came from.
    retained: list[StoredPartition] = field(default_factory=list)

    def __add__(self, other: "Resolution") -> "Resolution":
        return Resolution(self.added + other.added, self.superseded + other.superseded, self.retained + other.retained)


def build_extent(
    partition: StoredPartition,
    delivery: Sequence[StoredPartition],
    stored: Sequence[StoredPartition],
    source_periods: Collection[str],
    is_query: bool,
) -> Extent:
    """Return the dates of `partition` within `delivery`. `source_periods` are those stored from the same source."""
    delivered_periods = [delivered.period for delivered in delivery]
    first_period, last_period, stored_range = min(delivered_periods), max(delivered_periods), _get_date_range(stored)
    return Extent(
        period_start=periods.get_start_date(partition.period),
        delivered=_get_date_range(delivery),
        stored=stored_range,
        is_first_period=partition.period == first_period,
        has_many_periods=first_period != last_period,
        has_shifted=min(source_periods) < first_period or max(source_periods) < last_period,
        has_fewer_rows=partition.row_count < _count_rows(stored),
        has_later_days=bool(stored_range and partition.last_day and partition.last_day > stored_range.last),
        is_query=is_query,
    )


@dataclass(frozen=True)
class Reconciler:
    """The conflict between one delivered partition and the stored partitions of its period."""

    engine: Engine
    delivered: StoredPartition
    stored: list[StoredPartition]
    extent: Extent
    siblings: Sequence[StoredPartition]  # the period's partitions from other sources, as they will be after this run

    def resolve_conflict(self, count_inline_outcomes: Callable[[str], int]) -> Resolution:
        """Return how the delivery changes the stored rows, or raise InputError if it is rejected."""
        if not all(map(self.delivered.is_comparable_with, self.stored)):
            return self._resolve_by_row_counts(count_inline_outcomes)
        if self._moved_count and self.extent.has_fewer_rows:
            return self._replace_stored_rows([], self._compare_customers([]))
        if not self.delivered.row_count and _count_rows(self.stored):
            raise self._build_size_error()
        if rules.covers_stored_dates(self.extent):
            counts = self._compare_customers([])
            if rules.is_full_replacement(counts["outcomes" if self._is_outcomes else "customers"]):
                return self._replace_stored_rows([], counts)
        return self._resolve_by_matching()

    @property
    def _is_outcomes(self) -> bool:
        return self.delivered.load.role == "outcomes"

    @cached_property
    def _moved_count(self) -> int:
        """The number of stored customers that are now in other sources."""
        if self._is_outcomes:
            return 0
        siblings = list(filter(self.delivered.is_comparable_with, self.siblings))
        return sum(
            overlap.count_shared_customers(self.engine, stored, other) for stored in self.stored for other in siblings
        )

    def _resolve_by_row_counts(self, count_inline_outcomes: Callable[[str], int]) -> Resolution:
        """Decide from row counts and dates alone, because the stored rows are pruned or in another engine."""
        stored_count = _count_rows(self.stored)
        match rules.choose_pruned_action(self.extent, self.delivered.row_count, stored_count):
            case "add":
                return Resolution([self.delivered])
            case "skip":
                return Resolution()
            case "reject":
                raise self._build_size_error()
            case "replace":
                counts: dict[LossKind, CustomerCounts] = {}
                if not self._is_outcomes:
                    counts["customers"] = CustomerCounts.from_row_counts(stored_count, self.delivered.row_count)
                    stored_count = min(stored_count, count_inline_outcomes(self.delivered.period))
                outcome_count = matching.count_outcomes(self.engine, self.delivered)
                counts["outcomes"] = CustomerCounts.from_row_counts(stored_count, outcome_count)
                return self._replace_stored_rows([], counts)

    def _resolve_by_matching(self) -> Resolution:
        """Pair delivered with stored rows, and retain the stored rows that the delivery does not cover."""
        extent, is_outcomes = self.extent, self._is_outcomes
        delivered_count = self._count_usable_rows([self.delivered])
        day_range = (extent.delivered.first, extent.delivered.last) if extent.delivered else None
        zone_expression = matching.build_zone_expression(day_range, rules.starts_within_period(extent))
        tables = [matching.add_day_column(stored) if stored.first_day else stored for stored in self.stored]
        with matching.compare_rows(self.engine, tables, self.delivered, zone_expression, is_outcomes) as comparison:
            row_overlap = _measure_overlap(comparison, extent, delivered_count, is_outcomes)
            action = rules.choose_action(row_overlap)
            if action == "reject":
                raise self._build_size_error()
            groups = _select_retained_groups(comparison, row_overlap, action)
            is_rolling = action == "replace" and rules.is_rolling_window(extent)
            if is_rolling and _is_unchanged(comparison, groups, delivered_count):
                return Resolution()
            retained = self._copy_retained_rows(comparison, groups) if groups else []

        # A file under a new name does not claim to be the whole period, and further customers' outcomes add up.
        is_new_name = all(stored.load.source != self.delivered.load.source for stored in self.stored)
        merge_shortfall = None
        if retained and not (is_rolling or is_new_name or rules.is_addition(row_overlap)):
            stored_count = self._count_usable_rows(self.stored)
            merge_shortfall = Shortfall("merged", stored_count, delivered_count, (), self.delivered.load.loaded_at)
        return self._replace_stored_rows(retained, self._compare_customers(retained), merge_shortfall)

    def _replace_stored_rows(
        self,
        retained: list[StoredPartition],
        counts: dict[LossKind, CustomerCounts],
        merge_shortfall: Shortfall | None = None,
    ) -> Resolution:
        """Supersede the stored rows, and record any loss.

        Raise InputError if most customers would be exchanged, or known outcomes would be erased.
        """
        if "customers" in counts and rules.is_other_population(*counts["customers"]):
            raise self._build_population_error(counts["customers"])
        for outcome_counts in (counts["outcomes"], *self._compare_horizon_outcomes(retained)):
            if rules.is_erasing_outcomes(outcome_counts, counts.get("customers")):
                raise self._build_outcomes_error(outcome_counts)
        shortfall = measure_shortfall(counts, self.stored, self.delivered.load.loaded_at)
        if merge_shortfall and not (shortfall and rules.is_material_loss(shortfall.previous_count, shortfall.count)):
            shortfall = merge_shortfall
        return Resolution([replace(self.delivered, shortfall=shortfall)], self.stored, retained)

    def _compare_customers(self, retained: Sequence[StoredPartition]) -> dict[LossKind, CustomerCounts]:
        """Return how many stored customers, and how many of those with an outcome, the period would still have."""
        kinds: list[LossKind] = ["outcomes"] if self._is_outcomes else ["customers", "outcomes"]
        current = [self.delivered, *retained]
        return {
            kind: overlap.compare_customers(self.engine, self.stored, current, kind == "outcomes").add_moved(
                self._count_moved_outcomes() if kind == "outcomes" else self._moved_count
            )
            for kind in kinds
        }

    def _compare_horizon_outcomes(self, retained: Sequence[StoredPartition]) -> Iterator[CustomerCounts]:
        """Yield how many known outcomes of each horizon would remain, where the stored rows can be read."""
        if not all(map(self.delivered.is_comparable_with, self.stored)):
            return
        for column in self.delivered.columns:
            if is_outcome_column(column) and column != "outcome":
                stored, current = (
                    select_outcome(self.engine, partitions, column)
                    for partitions in (self.stored, [self.delivered, *retained])
                )
                yield overlap.compare_customers(self.engine, stored, current, True).add_moved(self._moved_count)

    def _count_moved_outcomes(self) -> int:
        """Return an upper bound on the stored outcomes that are now in other sources."""
        if not self._moved_count:
            return 0
        siblings = filter(self.delivered.is_comparable_with, self.siblings)
        return min(self._moved_count, sum(matching.count_outcomes(self.engine, sibling) for sibling in siblings))

    def _count_usable_rows(self, partitions: Sequence[StoredPartition]) -> int:
        if self._is_outcomes:
            return sum(matching.count_outcomes(self.engine, partition) for partition in partitions)
        return _count_rows(partitions)

    def _copy_retained_rows(self, comparison: Comparison, groups: Collection[RowGroup]) -> list[StoredPartition]:
        """Return one partition per source and parse settings, so that daily deliveries do not accumulate partitions."""
        indexes_by_origin: dict[tuple[str, str], list[int]] = {}
        for index, partition in enumerate(self.stored):
            indexes_by_origin.setdefault((partition.load.source, partition.load.parse_config_hash), []).append(index)
        retained = []
        for indexes in indexes_by_origin.values():
            origins = [self.stored[index] for index in indexes]
            origin = max(origins, key=lambda partition: (partition.load.retained_by is None, partition.load.id))
            columns, has_days = merge_column_types(origins), all(partition.first_day for partition in origins)
            day_columns = {matching.DAY_COLUMN: "INTEGER"} if has_days else {}
            query = comparison.build_query(indexes, groups, columns | day_columns)
            copy = create_partition(self.engine, origin.load.model, query, columns)
            if copy.row_count:
                first_day, last_day = matching.find_day_range(self.engine, copy) if has_days else (None, None)
                fingerprint = fingerprint_partition(self.engine, copy)
                digest = compute_digest("retained", fingerprint, origin.load.parse_config_hash)
                retained.append(
                    replace(origin, **vars(copy), digest=digest, first_day=first_day, last_day=last_day, shortfall=None)
                )
        return retained

    def _build_size_error(self) -> InputError:
        problem = (
            f"it holds {formatting.format_quantity(self.delivered.row_count, 'row')} for {self.delivered.period}, "
            f"which cannot replace or be merged with the {_count_rows(self.stored):,}"
        )
        id_hint = "" if "id" in self.delivered.columns else "Rows can only be merged where id is set. "
        return self._build_error(problem, f"{id_hint}Export the whole period.")

    def _build_population_error(self, counts: CustomerCounts) -> InputError:
        problem = (
            f"it holds other customers for {self.delivered.period}: "
            f"only {counts.shared_count:,} of its {counts.current_count:,} are among the {counts.stored_count:,}"
        )
        hint = "Check that it is the export for this period. Put additional customers in a file of their own."
        return self._build_error(problem, hint)

    def _build_outcomes_error(self, counts: CustomerCounts) -> InputError:
        problem = (
            f"it would erase known outcomes for {self.delivered.period}: "
            f"it lacks {counts.stored_count - counts.shared_count:,} of the {counts.stored_count:,}"
        )
        return self._build_error(problem, "Export it again with the outcome column filled in.")

    def _build_error(self, problem: str, hint: str) -> InputError:
        """Complete `problem` with the stored sources, and `hint` with the command that discards their rows."""
        source_names = formatting.format_list(sorted({stored.load.source for stored in self.stored}))
        command = build_loads_command("--drop", [stored.load.id for stored in self.stored])
        hint += f" To discard the stored rows instead, with every period of their load, run {command}."
        return InputError(self.delivered.load.source, f"{problem} stored from {source_names}", hint)


def _count_rows(partitions: Sequence[StoredPartition]) -> int:
    return sum(partition.row_count for partition in partitions)


def _get_date_range(partitions: Sequence[StoredPartition]) -> DateRange | None:
    days = [day for partition in partitions for day in (partition.first_day, partition.last_day)]
    known_days = [day for day in days if day]
    return DateRange(min(known_days), max(known_days)) if known_days and known_days == days else None


def _measure_overlap(comparison: Comparison, extent: Extent, delivered_count: int, is_outcomes: bool) -> Overlap:
    zones = ("inside",) if rules.is_rolling_window(extent) else matching.ZONES
    row_count = sum(count for group, count in comparison.row_counts.items() if group.zone in zones)
    distinct_count = comparison.count_distinct(zones)
    return Overlap(
        delivered_count,
        covered_count=rules.count_covered(row_count, distinct_count, delivered_count, comparison.has_ids),
        matched_count=sum(count for group, count in comparison.row_counts.items() if group.is_matched),
        has_ids=comparison.has_ids,
        is_outcomes=is_outcomes,
        has_undated_boundary=rules.starts_within_period(extent) and not (extent.delivered and extent.stored),
    )


def _select_retained_groups(comparison: Comparison, row_overlap: Overlap, action: rules.Action) -> list[RowGroup]:
    groups = [RowGroup("outside", is_matched=False)]
    # If each customer has one row and most reappear on other days, the rows were redated and not added to.
    redated = RowGroup("outside", is_matched=True)
    is_mostly_redated = rules.is_mostly_matched(comparison.row_counts.get(redated, 0), row_overlap.delivered_count)
    if not (is_mostly_redated and comparison.count_distinct(matching.ZONES) == sum(comparison.row_counts.values())):
        groups.append(redated)
    if rules.is_match_reliable(row_overlap):
        groups.append(RowGroup("boundary", is_matched=False))
    if action == "merge":
        groups.append(RowGroup("inside", is_matched=False))
    return [group for group in groups if group in comparison.row_counts]


def _is_unchanged(comparison: Comparison, retained_groups: Collection[RowGroup], delivered_count: int) -> bool:
    """Return whether the delivered rows equal the stored rows that they would replace."""
    replaced_groups = [group for group in comparison.row_counts if group not in retained_groups]
    replaced_count = sum(comparison.row_counts[group] for group in replaced_groups)
    return replaced_count == delivered_count == sum(comparison.identical_counts[group] for group in replaced_groups)
