"""Loading new and changed sources of scores or outcomes. Each source is committed whole or not at all."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property

from monitor.core.concurrency import map_concurrently
from monitor.errors import InputError, MonitorError, StoreError
from monitor.ingestion import id_matching, replacement, validation
from monitor.ingestion.baselines import merge_schemas
from monitor.ingestion.context import EvaluationHistory, ModelContext
from monitor.ingestion.discovery import SourceSnapshot, find_sources, snapshot_source, update_file_signatures
from monitor.ingestion.reading import parse_period_from_name
from monitor.ingestion.reconciliation import Reconciler, Resolution, build_extent
from monitor.ingestion.staging import StagedLoad, Stager
from monitor.ingestion.tables import cleanup_staging_tables
from monitor.sources.database import QuerySource
from monitor.sources.selection import Role
from monitor.sources.table import Source
from monitor.store.fingerprints import compute_parse_config_hash
from monitor.store.loads import Load, StoredPartition

# The number of sources that are staged before any is committed, which bounds the work that a kill can undo.
_BATCH_SIZE = 4


@dataclass(frozen=True)
class RejectedSource:
    source: str
    error: MonitorError
    period: str | None = None  # set if the period lacks rows because of the rejection


class Loader:
    """Loads the sources of one role, `periods` or `outcomes`, and collects `loaded` and `rejected`."""

    def __init__(self, context: ModelContext, role: Role, history: EvaluationHistory) -> None:
        self.loaded: list[str] = []
        self.rejected: list[RejectedSource] = []
        self._context, self._role, self._history = context, role, history
        self._versions = context.store.baselines.list_versions(context.name)
        self._schema = merge_schemas(self._versions)
        self._sources = {source.name: source for source in find_sources(context, role, history.complete_periods)}
        self._latest_loads = context.store.loads.get_latest(context.name, role, context.horizon)
        self._partitions = self._list_stored_partitions()
        # Both are by source name.
        self._pending: dict[str, SourceSnapshot] = {}
        self._staged: dict[str, Future[StagedLoad]] = {}

    def load_changed_sources(self) -> None:
        """Load each configured source that is new or stale. One that is rejected does not stop the others."""
        self._pending = {snapshot.source.name: snapshot for snapshot in self._find_stale_sources()}
        if not self._pending:
            return
        with cleanup_staging_tables(self._context):
            for name, snapshot in list(self._pending.items()):
                with self._catch_rejection(snapshot.source):
                    future = self._stage_pending(name)
                    del self._pending[name]
                    self._apply_load(snapshot, future.result())

    def load_source(self, source: Source) -> None:
        """Load a source that the settings do not name, such as a DataFrame. Raise InputError if it is rejected."""
        with cleanup_staging_tables(self._context):
            snapshot = snapshot_source(source, self._role, None)
            (future,) = self._stager.stage_sources([snapshot])
            self._apply_load(snapshot, future.result())

    @cached_property
    def _stager(self) -> Stager:
        return Stager.from_context(self._context, self._role, self._schema)

    def _list_stored_partitions(self) -> list[StoredPartition]:
        context = self._context
        return context.store.loads.list_partitions(context.name, role=self._role, horizon=context.horizon)

    def _find_stale_sources(self) -> list[SourceSnapshot]:
        """Return the sources to read, in the order in which they are committed."""
        model, sources, snapshots = self._context.model, list(self._sources.values()), []
        futures = map_concurrently(
            lambda source: snapshot_source(source, self._role, self._latest_loads.get(source.name)),
            sources,
            model.engine == "duckdb",
        )
        for source, future in zip(sources, futures, strict=True):
            with self._catch_rejection(source):
                snapshots.append(future.result())
        update_file_signatures(self._context.store, snapshots)

        config_hash = compute_parse_config_hash(model, self._role, self._schema, self._context.config.timezone)
        current_names = {partition.load.source for partition in self._partitions}
        # New settings do not apply to pruned rows, or to the periods of an earlier baseline version.
        reparsable_names = {
            partition.load.source
            for partition in self._partitions
            if not partition.pruned and partition.period >= self._versions[-1].since
        }

        def is_stale(snapshot: SourceSnapshot) -> bool:
            name, previous = snapshot.source.name, snapshot.previous
            if previous is None or not snapshot.is_unchanged_file:
                return True
            if self._is_matched_by_id(snapshot.source, previous) and not previous.dropped:
                # Scores that were loaded since may have ids that it could not match.
                scores = self._context.store.loads.list_partitions(self._context.name, role="periods")
                if any(partition.load.id > previous.id for partition in scores):
                    return True
            if name in current_names:
                return name in reparsable_names and previous.parse_config_hash != config_hash
            # A file that had only other outcomes may have the one that the new settings name.
            if previous.parse_config_hash != config_hash and self._is_without_partitions(previous):
                return True
            # A superseded file that is written again is a new delivery, unless the user dropped it.
            return snapshot.was_rewritten and not previous.dropped

        stale = list(filter(is_stale, snapshots))
        if self._role == "periods":
            # Of two files with the same customers, the one without stored rows is rejected.
            stale.sort(key=lambda snapshot: snapshot.source.name not in current_names)
        return stale

    def _is_without_partitions(self, load: Load) -> bool:
        partitions = self._context.store.loads.list_partitions(self._context.name, superseded=True)
        return load.role == "outcomes" and all(partition.load.id != load.id for partition in partitions)

    def _is_matched_by_id(self, source: Source, load: Load) -> bool:
        if self._role != "outcomes" or load.header is None:
            return False
        return id_matching.is_undated(source, load.header, self._context.model)

    def _stage_pending(self, name: str) -> Future[StagedLoad]:
        """Return a pending source's rows. If they are not staged yet, stage them in a batch with the next sources."""
        if name not in self._staged:
            others = (other for other in self._pending if other != name and other not in self._staged)
            batch = [name, *others][:_BATCH_SIZE]
            futures = self._stager.stage_sources([self._pending[source_name] for source_name in batch])
            self._staged.update(zip(batch, futures, strict=True))
        return self._staged[name]

    def _apply_load(self, snapshot: SourceSnapshot, staged: StagedLoad) -> None:
        """Resolve a staged source against the stored rows, and commit the changes."""
        source, delivery = snapshot.source, _drop_empty_partitions(snapshot.source, staged.partitions)
        self._validate_delivery(source, delivery)
        if _is_repeated_query(snapshot, staged.load):
            return
        missing_loads = (load for load in self._latest_loads.values() if load.source not in self._sources)
        renamed = replacement.find_renamed_source(snapshot, delivery, missing_loads, self._partitions)
        names = {source.name, renamed.source} if renamed else {source.name}
        own = [partition for partition in self._partitions if partition.load.source in names]
        is_same_file = renamed is not None or snapshot.is_unchanged_file
        reparsed = [partition for partition in own if is_same_file and partition.load.sha256 == snapshot.sha256]

        # A period that the source no longer holds is kept, unless this same file was renamed or parsed differently.
        delivered_periods = {partition.period for partition in delivery}
        if self._is_matched_by_id(source, staged.load):
            delivered_periods |= {stored.period for stored in own if stored.pruned}  # whose ids can no longer match
        changes = Resolution(superseded=[stored for stored in reparsed if stored.period not in delivered_periods])
        stored_digests = {(partition.period, partition.digest) for partition in own}
        for partition in delivery:
            if (partition.period, partition.digest) not in stored_digests:
                changes += self._resolve_period(source, partition, delivery, own, reparsed)
        if changes.added or snapshot.file_signature is not None:
            self._commit_changes(staged.load, changes, renamed)
        if changes.added:
            self.loaded.append(source.name)

    def _validate_delivery(self, source: Source, partitions: Sequence[StoredPartition]) -> None:
        """Raise InputError if a file of scores has no period, or a period of `partitions` is invalid."""
        if not partitions and self._role == "periods" and not isinstance(source, QuerySource):
            raise InputError(source.name, "it has no rows, and its name gives no period", "Export it again.")
        validation.validate_periods(partitions, self._partitions, max(self._context.today, self._context.now.date()))

    def _resolve_period(
        self,
        source: Source,
        partition: StoredPartition,
        delivery: Sequence[StoredPartition],
        own: Sequence[StoredPartition],
        reparsed: Sequence[StoredPartition],
    ) -> Resolution:
        """Return how `partition`, one changed period of `delivery`, applies.

        `own` are the stored partitions of `source`, and `reparsed` those of them that came from identical content.
        """
        context, period = self._context, partition.period
        if self._role == "outcomes":
            validation.validate_outcomes(context.engine, partition, context.model.id)
        predecessors, siblings = self._classify_other_sources(source, partition, own)
        if same_content := [stored for stored in reparsed if stored.period == period]:
            shortfall = next((stored.shortfall for stored in same_content if stored.shortfall), None)
            return Resolution([replace(partition, shortfall=shortfall)], [*same_content, *predecessors])
        previous = [*(stored for stored in own if stored.period == period), *predecessors]
        if not previous:
            return Resolution([partition])
        source_names = {stored.load.source for stored in previous}
        source_periods = {stored.period for stored in self._partitions if stored.load.source in source_names}
        extent = build_extent(partition, delivery, previous, source_periods, isinstance(source, QuerySource))
        reconciler = Reconciler(context.engine, partition, previous, extent, siblings)
        return reconciler.resolve_conflict(self._history.count_inline_outcomes)

    def _classify_other_sources(
        self, source: Source, partition: StoredPartition, own: Sequence[StoredPartition]
    ) -> tuple[list[StoredPartition], list[StoredPartition]]:
        """Return the period's partitions from other sources: those that `partition` succeeds, and those that stay."""
        # The query for a period takes over any of its rows that the query for an adjacent period returned.
        is_period_query = isinstance(source, QuerySource) and source.period == partition.period
        own_tables = {stored.table for stored in own}
        predecessors, siblings = [], []
        for other in self._partitions:
            if other.period == partition.period and other.table not in own_tables:
                upcoming = self._get_upcoming_rows(other)
                is_missing = is_period_query or other.load.source not in self._sources
                if replacement.is_successor(self._context.engine, self._context.model, partition, upcoming, is_missing):
                    predecessors.append(other)
                else:
                    siblings.append(upcoming)
        return predecessors, siblings

    def _get_upcoming_rows(self, stored: StoredPartition) -> StoredPartition:
        """Return the rows that this run is about to load in place of `stored`, so customers can move between files."""
        if stored.load.source in self._pending and not (future := self._stage_pending(stored.load.source)).exception():
            for staged in future.result().partitions:
                if staged.period == stored.period:
                    return replace(staged, load=stored.load)
        return stored

    def _commit_changes(self, load: Load, changes: Resolution, renamed: Load | None) -> None:
        store = self._context.store
        with store.transaction():
            store.loads.mark_superseded(changes.superseded)
            load = store.loads.add_load(load, changes.added)
            # Retained rows are a load of their own, so that they can be dropped independently of their origin.
            for partition in changes.retained:
                retained_load = replace(partition.load, dropped=False, origin=partition.load.id, retained_by=load.id)
                store.loads.add_load(retained_load, [partition], partition.meaning or None)
            if renamed:
                store.loads.rename_source(self._latest_loads.pop(renamed.source), load.source)
        if renamed or changes.retained:
            self._partitions = self._list_stored_partitions()
        else:
            # Querying the store after every source would make a backfill quadratic.
            superseded_tables = {partition.table for partition in changes.superseded}
            self._partitions = [stored for stored in self._partitions if stored.table not in superseded_tables]
            self._partitions += [replace(partition, load=load) for partition in changes.added]

    @contextmanager
    def _catch_rejection(self, source: Source) -> Iterator[None]:
        try:
            yield
        except StoreError:
            raise
        except MonitorError as error:
            period = None
            if source.name not in self._latest_loads:
                with suppress(InputError):
                    period = parse_period_from_name(source, self._context.model)
            self.rejected.append(RejectedSource(source.name, error, period))


def _drop_empty_partitions(source: Source, partitions: list[StoredPartition]) -> list[StoredPartition]:
    """Return `partitions` without a query's empty results, which mean that the period has not arrived yet."""
    return [partition for partition in partitions if partition.row_count or not isinstance(source, QuerySource)]


def _is_repeated_query(snapshot: SourceSnapshot, load: Load) -> bool:
    """Return whether a query returned the rows of its previous load, which must not undo a restore."""
    previous = snapshot.previous
    if not isinstance(snapshot.source, QuerySource) or previous is None or previous.dropped:
        return False
    return (previous.sha256, previous.parse_config_hash) == (load.sha256, load.parse_config_hash)
