"""Fitting the profiles of a baseline version: a single one, or one for each model version. Imports numpy lazily."""

from collections.abc import Sequence
from dataclasses import replace

from monitor.core.serialization import compute_digest
from monitor.engines.protocol import Engine
from monitor.ingestion.context import ModelContext
from monitor.schemas.measurement import BaselineProfile
from monitor.store.baselines import BaselineVersion, VersionProfile
from monitor.store.fingerprints import compute_profile_key
from monitor.store.loads import StoredPartition


def fit_profiles(
    context: ModelContext, version: BaselineVersion, partitions: Sequence[StoredPartition]
) -> tuple[BaselineVersion, dict[str, BaselineProfile]]:
    """Return `version` with the model versions in `partitions`, and the profiles that are new, by key.

    A model version's key depends on its own rows only, so a retrain leaves the earlier periods as they are.
    """
    from monitor.evaluation.horizons import fit_with_horizons
    from monitor.evaluation.model_versions import digest_samples, fit_model_version, split_samples

    engine, model, samples = context.engine, context.model, [(partition, partition.file) for partition in partitions]
    model_versions, profiles, key = dict(version.model_versions), {}, None
    for label, own_samples in split_samples(engine, samples, list(model_versions)).items():
        digest = digest_samples(engine, own_samples)
        inputs = [(label, compute_digest(digest, partitions[0].load.parse_config_hash))]
        key = compute_profile_key(context.name, model, version.version, version.schema, inputs)
        if model_versions.get(label) != VersionProfile(key, digest):
            profiles[key] = fit_model_version(engine, model, version.version, version.schema, own_samples, label)
            model_versions[label] = VersionProfile(key, digest)
    if key is None:
        newest = fit_with_horizons(engine, model, version.version, version.schema, samples)
    else:
        newest = profiles.get(key) or context.store.baselines.get_profile(key)
    return replace(version, model_versions=model_versions), profiles | {version.profile_key: newest}


def list_changed_versions(engine: Engine, version: BaselineVersion, partitions: Sequence[StoredPartition]) -> list[str]:
    """Return the model versions of `version` that have other scores or outcomes in `partitions`."""
    from monitor.evaluation.model_versions import digest_samples, split_samples

    known, samples = version.model_versions, [(partition, partition.file) for partition in partitions]
    return [
        label
        for label, own_samples in split_samples(engine, samples, list(known)).items()
        if label in known and known[label].digest != digest_samples(engine, own_samples)
    ]
