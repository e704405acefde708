"""Dropping a load, and restoring one: from its stored rows, or from its source if those were pruned."""

from collections.abc import Sequence

from monitor.engines import overlap
from monitor.errors import UsageError
from monitor.ingestion.baselines import merge_schemas
from monitor.ingestion.context import ModelContext
from monitor.ingestion.discovery import PERIOD_ROLES, find_sources, snapshot_source
from monitor.ingestion.staging import Stager
from monitor.ingestion.tables import cleanup_staging_tables
from monitor.sources.selection import Role
from monitor.store import Store
from monitor.store.loads import Load, StoredPartition


def drop_load(store: Store, load: Load) -> None:
    """Withdraw `load`. Earlier rows that it was merged with return to their state before it."""
    all_partitions = _list_peer_partitions(store, load)
    partitions = [partition for partition in all_partitions if partition.load == load]
    with store.transaction():
        store.loads.mark_superseded(partitions)
        store.loads.mark_dropped(load)
        for retained in all_partitions:
            if retained.load.retained_by == load.id and not retained.superseded:
                group = _select_load_group(all_partitions, retained.load.origin)
                origins = [partition for partition in group if partition.period == retained.period]
                if not any(partition.pruned for partition in origins):
                    store.loads.mark_superseded([retained])
                    store.loads.mark_superseded(origins, False)
        # Dropping retained rows confirms that the delivery is the whole period.
        periods = {partition.period for partition in partitions}
        store.loads.clear_shortfalls(
            other for other in all_partitions if other.load.id == load.retained_by and other.period in periods
        )


def restore_load(context: ModelContext, load: Load) -> None:
    """Make `load` current, together with the rows that it retained, and accept any shortfall that it has."""
    if load.horizon and load.horizon not in context.model.horizons:
        raise UsageError(f"Load {load.id} belongs to the horizon {load.horizon!r}, which the config no longer has.")
    context, store, role = context.select_horizon(load.horizon), context.store, _get_period_role(load)
    all_partitions = _list_peer_partitions(store, load)
    partitions = [partition for partition in all_partitions if partition.load == load]
    periods = {partition.period for partition in partitions if partition.superseded and not partition.pruned}
    pruned = [partition for partition in partitions if partition.pruned and not partition.superseded]
    if not periods and not pruned and any(partition.superseded for partition in partitions):
        raise UsageError(f"Load {load.id} was superseded, and then pruned. Put its file back instead.")
    if pruned and load.retained_by is not None:
        raise UsageError(f"Load {load.id} holds pruned rows that {load.source} no longer has. Export the whole period.")

    group = _select_load_group(all_partitions, load.id)
    restored = [member for member in group if member.superseded and not member.pruned and member.period in periods]
    group_ids = {load.retained_by, *(member.load.id for member in group)}
    others = [other for other in all_partitions if not other.superseded and other.load.id not in group_ids]
    stager = Stager.from_context(context, role, merge_schemas(store.baselines.list_versions(load.model)))
    displaced = [other for partition in restored for other in _find_displaced_partitions(stager, partition, others)]
    with cleanup_staging_tables(context):
        reloaded = _reload_partitions(context, stager, load, pruned) if pruned else []
        with store.transaction():
            store.loads.mark_superseded([*displaced, *pruned])
            store.loads.mark_superseded(restored, False)
            store.loads.clear_shortfalls(partitions)
            if reloaded:
                store.loads.add_load(reloaded[0].load, reloaded)


def _list_peer_partitions(store: Store, load: Load) -> list[StoredPartition]:
    """Return the current and the superseded partitions that have the model, role and horizon of `load`."""
    return store.loads.list_partitions(load.model, superseded=True, role=_get_period_role(load), horizon=load.horizon)


def _get_period_role(load: Load) -> Role:
    for role in PERIOD_ROLES:
        if role == load.role:
            return role
    raise UsageError(f"Load {load.id} is part of a baseline. To change that, adopt its files as a new version.")


def _select_load_group(partitions: Sequence[StoredPartition], load_id: int | None) -> list[StoredPartition]:
    """Return the partitions of a load, and the earlier rows that it retained."""
    return [
        partition
        for partition in partitions
        if partition.load.id == load_id or (partition.load.retained_by == load_id and not partition.load.dropped)
    ]


def _find_displaced_partitions(
    stager: Stager, restored: StoredPartition, current: Sequence[StoredPartition]
) -> list[StoredPartition]:
    """Return those of `current` that `restored` replaces: from the same source, or with the same customers."""
    can_compare = restored.load.role == "periods" and restored.engine == stager.model.engine

    def is_displaced(other: StoredPartition) -> bool:
        if other.load.source == restored.load.source:
            return True
        is_comparable = can_compare and restored.is_comparable_with(other)
        return is_comparable and overlap.count_shared_customers(stager.engine, restored, other) > 0

    displaced = [other for other in current if other.period == restored.period and is_displaced(other)]
    config_hashes = {other.load.parse_config_hash for other in displaced} or {stager.parse_config_hash}
    if restored.load.parse_config_hash not in config_hashes:
        raise UsageError(
            f"Load {restored.load.id} was read with other settings than the current ones. "
            "Put its file back instead, or undo the change of settings."
        )
    return displaced


def _reload_partitions(
    context: ModelContext, stager: Stager, load: Load, pruned: Sequence[StoredPartition]
) -> list[StoredPartition]:
    """Stage the periods of `pruned` again from the load's source."""
    role = _get_period_role(load)
    source = next((source for source in find_sources(context, role) if source.name == load.source), None)
    if source is None:
        raise UsageError(f"The rows of load {load.id} were pruned, and {load.source} is not there to be read again.")
    # A file of many periods may have grown since `load`, so it is compared with its newest load.
    latest_loads = context.store.loads.get_latest(load.model, role, load.horizon)
    snapshot = snapshot_source(source, role, latest_loads[load.source])
    if snapshot.file_signature is not None and not snapshot.has_same_content:
        raise UsageError(f"{load.source} has changed since it was loaded. `monitor run` reads it as it is now.")
    (future,) = stager.stage_sources([snapshot])
    staged = {partition.period: partition for partition in future.result().partitions}
    for partition in pruned:
        if partition.period not in staged or staged[partition.period].row_count < partition.row_count:
            raise UsageError(
                f"{load.source} no longer holds all of {partition.period}, so load {load.id} cannot be restored."
            )
    return [staged[partition.period] for partition in pruned]
