"""A model's baseline versions, as `monitor baseline` lists them."""

from monitor.ingestion.baselines import list_baseline_partitions
from monitor.schemas.commands import BaselineEntry
from monitor.store import Store


def list_baseline_entries(store: Store, model: str) -> list[BaselineEntry]:
    """Return the model's baseline versions, oldest first."""
    entries = []
    for version in store.baselines.list_versions(model):
        files = tuple(partition.file for partition in list_baseline_partitions(store.loads, model, version.version))
        entries.append(BaselineEntry(model, version.version, version.since or None, version.adopted_at, files))
    return entries
