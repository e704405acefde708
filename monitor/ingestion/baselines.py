"""Loading a model's baseline. Once a period is measured, changed baseline rows take effect only when adopted."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace

from monitor.config import ModelConfig, dependencies
from monitor.core import formatting
from monitor.errors import InputError, MonitorError, UsageError
from monitor.ingestion.context import ModelContext
from monitor.ingestion.discovery import (
    BASELINE_ROLES,
    SourceSnapshot,
    find_sources,
    snapshot_source,
    update_file_signatures,
)
from monitor.ingestion.profiles import fit_profiles, list_changed_versions
from monitor.ingestion.reading import open_selection
from monitor.ingestion.staging import Stager
from monitor.ingestion.tables import cleanup_staging_tables, fingerprint_partition
from monitor.schemas.measurement import ColumnSchema
from monitor.schemas.result import Alert
from monitor.sources.inference import infer_schema
from monitor.sources.selection import read_source
from monitor.sources.table import Table
from monitor.store.baselines import BaselineRepository, BaselineVersion, VersionProfile
from monitor.store.fingerprints import compute_parse_config_hash, compute_profile_key
from monitor.store.loads import LoadRepository, StoredPartition


def get_version_for_period(versions: Sequence[BaselineVersion], period: str) -> BaselineVersion:
    return next(version for version in reversed(versions) if version.since <= period)


def merge_schemas(versions: Sequence[BaselineVersion]) -> ColumnSchema:
    """Return the newest schema with the features of all `versions`, since one file can hold periods of several."""
    features = dict.fromkeys(feature for version in versions for feature in version.schema.features)
    return replace(versions[-1].schema, features=tuple(features))


def list_baseline_partitions(loads: LoadRepository, model_name: str, version: int) -> list[StoredPartition]:
    return [
        partition
        for partition in loads.list_partitions(model_name)
        if partition.load.role in BASELINE_ROLES and partition.period == str(version)
    ]


def get_effective_config(baselines: BaselineRepository, model: ModelConfig, profile_key: str) -> ModelConfig:
    """Return `model` with the parse and measurement settings that the profile was fitted with."""
    profile_config = baselines.get_profile_config(profile_key)
    keys = (*dependencies.READ_BASELINE, *dependencies.MEASURE)
    settings = {key: getattr(profile_config, key) for key in keys}
    # A horizon's window and checks are not part of the profile, and a removed horizon is no longer evaluated.
    settings["horizons"] = {name: model.horizons[name] for name in profile_config.horizons if name in model.horizons}
    return model.model_copy(update=settings)


def refresh_baseline(context: ModelContext, has_measurements: bool) -> list[Alert]:
    """Load the first baseline version, or update the newest for the current settings.

    With `has_measurements`, a changed source is not loaded, and a `baseline_changed` alert is returned. The
    exception is a source that only brings further model versions.
    """
    versions = context.store.baselines.list_versions(context.name)
    if not versions:
        _load_version(context, 1, "", _snapshot_sources(context, []))
        return []
    current = versions[-1]
    partitions = list_baseline_partitions(context.store.loads, context.name, current.version)
    snapshots = _snapshot_sources(context, partitions)
    changed_names = _list_changed_sources(snapshots, partitions)
    has_new_settings = _has_new_settings(context.model, context.config.timezone, partitions)
    alerts = []
    can_extend = bool(current.model_versions) and has_measurements and not has_new_settings
    if changed_names and can_extend and _add_model_versions(context, current, snapshots):
        return []
    if changed_names and has_measurements:
        problem = f"{formatting.format_list(changed_names)} changed after baseline version {current.version} was made"
        advice = f"Put the old file back, or run: {_build_adopt_command(context.name)}"
        if has_new_settings:
            raise MonitorError(f"The baseline's settings changed, and {problem}. {advice}")
        alerts.append(Alert("baseline_changed", "amber", f"{problem}; the stored version is still in use", advice))
    elif changed_names or has_new_settings:
        if has_measurements:
            _reject_missing_sources(context.model, snapshots, partitions)
        has_same_meaning = partitions[0].meaning == context.model.get_settings(*dependencies.ROW_MEANING)
        kept_versions = current.model_versions if has_measurements and has_same_meaning else {}
        _load_version(context, current.version, current.since, snapshots, kept_versions)
        return []
    if current.profile_key != _compute_profile_key(context.name, context.model, current, partitions):
        _save_version(context, current, partitions, is_staged=False)
    return alerts


def adopt_baseline(context: ModelContext, since: str) -> None:
    """Load the current sources as a new version for the periods from `since`, unless the newest is identical."""
    versions = context.store.baselines.list_versions(context.name)
    if not versions:
        raise UsageError(f"{context.name} has no baseline to replace yet. `monitor run` loads the first.")
    current = versions[-1]
    partitions = list_baseline_partitions(context.store.loads, context.name, current.version)
    snapshots = _snapshot_sources(context, partitions)
    is_changed = {(snapshot.role, snapshot.sha256) for snapshot in snapshots} != _get_content_keys(partitions)
    if is_changed or since != current.since or _has_new_settings(context.model, context.config.timezone, partitions):
        _load_version(context, current.version + 1, since, snapshots)


def _snapshot_sources(context: ModelContext, partitions: Sequence[StoredPartition]) -> list[SourceSnapshot]:
    """Return a snapshot of each baseline source. A query that returns its stored rows gets their SHA-256."""
    snapshots = []
    stored = {(partition.load.role, partition.load.source): partition for partition in partitions}
    for role in BASELINE_ROLES:
        for source in find_sources(context, role):
            partition = stored.get((role, source.name))
            snapshot = snapshot_source(source, role, partition.load if partition else None)
            update_file_signatures(context.store, [snapshot])
            if partition and snapshot.file_signature is None and not _is_query_changed(context, snapshot, partition):
                snapshot = replace(snapshot, sha256=partition.load.sha256)
            snapshots.append(snapshot)
    return snapshots


def _is_query_changed(context: ModelContext, snapshot: SourceSnapshot, partition: StoredPartition) -> bool:
    """Return whether a query's rows, parsed with the stored baseline's settings, differ from `partition`.

    A query that cannot run counts as unchanged, like a baseline file that was deleted.
    """
    version = context.store.baselines.list_versions(context.name)[-1]
    engine, model = context.engine, context.store.baselines.get_profile_config(version.profile_key)

    def fingerprint_table(table: Table) -> str | None:
        try:
            with open_selection(engine, table, model, version.schema, snapshot.role) as selection:
                return engine.compute_fingerprint(f"({selection.query})", list(selection.columns))
        except InputError:
            return None

    try:
        fingerprint = read_source(snapshot.source, engine, model, fingerprint_table)
    except InputError as error:
        context.report_progress(f"not checking the baseline for changes: {error.redacted_message}")
        return False
    return fingerprint != fingerprint_partition(engine, partition)


def _has_new_settings(model: ModelConfig, timezone: str, partitions: Sequence[StoredPartition]) -> bool:
    """Return whether the configured roles or the parse settings differ from those of `partitions`."""
    configured_roles = {role for role in BASELINE_ROLES if getattr(model, role) is not None}
    stored_roles = {partition.load.role for partition in partitions}
    config_hash = compute_parse_config_hash(model, "test", ColumnSchema(), timezone)
    return configured_roles != stored_roles or partitions[0].load.parse_config_hash != config_hash


def _get_content_keys(partitions: Sequence[StoredPartition]) -> set[tuple[str, str]]:
    return {(partition.load.role, partition.load.sha256) for partition in partitions}


def _list_changed_sources(snapshots: Sequence[SourceSnapshot], partitions: Sequence[StoredPartition]) -> list[str]:
    """Return the names of the sources with new content for a stored role. A moved or deleted file is no change."""
    stored_roles, content_keys = {partition.load.role for partition in partitions}, _get_content_keys(partitions)
    return [
        snapshot.source.name
        for snapshot in snapshots
        if snapshot.role in stored_roles and (snapshot.role, snapshot.sha256) not in content_keys
    ]


def _reject_missing_sources(
    model: ModelConfig, snapshots: Sequence[SourceSnapshot], partitions: Sequence[StoredPartition]
) -> None:
    """Raise InputError if a stored file is missing, because reloading only the others would change the version."""
    present_keys = {(snapshot.role, snapshot.sha256) for snapshot in snapshots}
    for load in (partition.load for partition in partitions):
        if getattr(model, load.role) is not None and (load.role, load.sha256) not in present_keys:
            problem = "the baseline's settings changed, so it must be read again, but this file is missing"
            hint = f"Put it back, or undo the change, or run: {_build_adopt_command(load.model)}"
            raise InputError(load.source, problem, hint)


def _build_adopt_command(model_name: str) -> str:
    return f"monitor baseline --model {shlex.quote(model_name)} --adopt --from PERIOD"


def _load_version(
    context: ModelContext,
    number: int,
    since: str,
    snapshots: Sequence[SourceSnapshot],
    model_versions: Mapping[str, VersionProfile] | None = None,
) -> None:
    """Load `snapshots` as the baseline version `number`. It keeps those of `model_versions` that they do not hold."""
    model, found_roles = context.model, {snapshot.role for snapshot in snapshots}
    for role in BASELINE_ROLES:
        if (patterns := getattr(model, role)) is not None and role not in found_roles:
            hint = f"Put it there, or correct the setting {role}. Relative paths start at the config's directory."
            details = f"({context.config.directory})"
            raise InputError(", ".join(patterns) or role, "there is no such file", hint, details=details)
    with cleanup_staging_tables(context):
        engine, test_source = context.engine, snapshots[0].source
        context.report_progress(f"inferring the columns of {test_source.name}")
        schema = read_source(test_source, engine, model, lambda table: infer_schema(engine, table, model))
        version = BaselineVersion(number, since, context.now, schema, "", dict(model_versions or {}))
        _save_version(context, version, _stage_partitions(context, version, snapshots), is_staged=True)


def _add_model_versions(context: ModelContext, current: BaselineVersion, snapshots: Sequence[SourceSnapshot]) -> bool:
    """Load `snapshots` into `current` and return True, unless they change the rows of one of its model versions."""
    if all(snapshot.role != "test" for snapshot in snapshots):
        return False
    with cleanup_staging_tables(context):
        partitions = _stage_partitions(context, current, snapshots)
        if list_changed_versions(context.engine, current, partitions):
            return False
        _save_version(context, current, partitions, is_staged=True)
    return True


def _stage_partitions(
    context: ModelContext, version: BaselineVersion, snapshots: Sequence[SourceSnapshot]
) -> list[StoredPartition]:
    futures = Stager.from_context(context, "test", version.schema).stage_sources(snapshots, period=str(version.version))
    return [future.result().partitions[0] for future in futures]


def _save_version(
    context: ModelContext, version: BaselineVersion, partitions: Sequence[StoredPartition], *, is_staged: bool
) -> None:
    """Fit and save the version's profiles. With `is_staged`, `partitions` replace its stored ones."""
    store = context.store
    context.report_progress("measuring the baseline")
    version = replace(version, profile_key=_compute_profile_key(context.name, context.model, version, partitions))
    version, profiles = fit_profiles(context, version, partitions)
    with store.transaction():
        if is_staged:
            store.loads.mark_superseded(list_baseline_partitions(store.loads, context.name, version.version))
            for partition in partitions:
                store.loads.add_load(partition.load, [partition])
        for key, profile in profiles.items():
            store.baselines.save_profile(key, profile, context.model)
        store.baselines.save_version(context.name, version)


def _compute_profile_key(
    model_name: str, model: ModelConfig, version: BaselineVersion, partitions: Sequence[StoredPartition]
) -> str:
    digests = ((partition.load.role, partition.digest) for partition in partitions)
    return compute_profile_key(model_name, model, version.version, version.schema, digests)
