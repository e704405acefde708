"""What the store has loaded, as `monitor loads` lists it."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from monitor.errors import UsageError
from monitor.store import Store
from monitor.store.loads import Load, StoredPartition

LoadState = Literal["current", "pruned", "superseded", "superseded and pruned"]


@dataclass(frozen=True)
class LoadEntry:
    """The periods of one load that have the same state."""

    id: int
    model: str
    role: str
    source: str
    sha256: str
    loaded_at: datetime
    state: LoadState
    periods: tuple[str, ...]  # for a baseline, its version
    rows: int
    horizon: str = ""  # for outcomes: the horizon that they belong to; empty for the model's own


def list_load_entries(store: Store, model: str) -> list[LoadEntry]:
    """Return the model's loads, oldest first, with one entry for each state that a load's periods have."""
    groups: dict[tuple[int, LoadState], list[StoredPartition]] = {}
    for partition in store.loads.list_partitions(model, superseded=True):
        groups.setdefault((partition.load.id, _get_state(partition)), []).append(partition)
    entries = []
    for (_, state), partitions in sorted(groups.items()):
        load, periods = partitions[0].load, tuple(partition.period for partition in partitions)
        row_count = sum(partition.row_count for partition in partitions)
        source = load.role, load.source, load.sha256, load.loaded_at
        entries.append(LoadEntry(load.id, model, *source, state, periods, row_count, load.horizon))
    return entries


def find_load(store: Store, models: Iterable[str], load_id: int) -> Load:
    loads = {load.id: load for model in models for load in store.loads.list_loads(model)}
    if load_id not in loads:
        raise UsageError(f"There is no load {load_id}. `monitor loads` lists them.")
    return loads[load_id]


def _get_state(partition: StoredPartition) -> LoadState:
    if partition.superseded:
        return "superseded and pruned" if partition.pruned else "superseded"
    return "pruned" if partition.pruned else "current"
