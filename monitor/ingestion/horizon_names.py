"""Keeping a horizon's stored outcomes when the config renames it. A horizon is identified by its outcome column."""

from monitor.core.bins import normalize_name
from monitor.errors import MonitorError
from monitor.ingestion.context import ModelContext


def apply_horizon_renames(context: ModelContext) -> None:
    """Move the stored outcomes of each renamed horizon to its new name.

    Raise MonitorError if an earlier baseline version has the old name, because its results cannot be renamed.
    """
    store, horizons = context.store, context.model.horizons
    names_by_outcome = {normalize_name(horizon.outcome): name for name, horizon in horizons.items()}
    if not names_by_outcome:
        return
    for version in store.baselines.list_versions(context.name)[:-1]:
        for old_name, horizon in store.baselines.get_profile_config(version.profile_key).horizons.items():
            if (new_name := names_by_outcome.get(normalize_name(horizon.outcome), old_name)) != old_name:
                raise MonitorError(
                    f"Its history under baseline version {version.version} has the outcome {horizon.outcome!r} as "
                    f"horizons.{old_name}, but that is now horizons.{new_name}. Set the name back, or give the model "
                    "a new name to start a new history."
                )
    outcomes_by_name = {
        partition.load.horizon: partition.meaning["outcome"]
        for partition in store.loads.list_partitions(context.name)
        if partition.load.horizon
    }
    for old_name, outcome in outcomes_by_name.items():
        name = names_by_outcome.get(normalize_name(outcome))
        if name and old_name not in horizons and name not in outcomes_by_name:
            with store.transaction():
                store.loads.rename_horizon(context.name, old_name, name)
                store.arrivals.rename_horizon(context.name, old_name, name)
