"""Each model's baseline versions, and the profiles that were fitted on them."""

from dataclasses import dataclass, field
from datetime import datetime

from monitor.config import ModelConfig
from monitor.core.serialization import from_json, to_json
from monitor.schemas.measurement import BaselineProfile, ColumnSchema
from monitor.store.database import Database


@dataclass(frozen=True)
class VersionProfile:
    """The baseline of one model version."""

    profile_key: str
    digest: str  # of its rows


_VersionProfiles = dict[str, VersionProfile]


@dataclass(frozen=True)
class BaselineVersion:
    version: int
    since: str  # the first period that it applies to; empty for all
    adopted_at: datetime
    schema: ColumnSchema
    profile_key: str  # the key of its BaselineProfile; with model versions, of the newest one's
    model_versions: dict[str, VersionProfile] = field(default_factory=dict)  # by label


class BaselineRepository:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._profiles: dict[str, BaselineProfile] = {}

    def list_versions(self, model: str) -> list[BaselineVersion]:
        columns = "version, since, adopted_at, schema, profile, coalesce(model_versions, '{}')"
        rows = self._database.query_cached(f"SELECT {columns} FROM baselines WHERE model = ? ORDER BY version", model)
        return [
            BaselineVersion(
                number, since, adopted_at, from_json(ColumnSchema, schema), key, from_json(_VersionProfiles, versions)
            )
            for number, since, adopted_at, schema, key, versions in rows
        ]

    def save_version(self, model: str, version: BaselineVersion) -> None:
        self._database.upsert(
            "baselines",
            {"model": model, "version": version.version},
            since=version.since,
            adopted_at=version.adopted_at,
            schema=to_json(version.schema),
            profile=version.profile_key,
            model_versions=to_json(version.model_versions),
        )

    def get_profile(self, key: str) -> BaselineProfile:
        if key not in self._profiles:
            ((document,),) = self._database.query("SELECT document FROM profiles WHERE key = ?", key)
            self._profiles[key] = from_json(BaselineProfile, document)
        return self._profiles[key]

    def get_profile_config(self, key: str) -> ModelConfig:
        """Return the settings that the profile was fitted with."""
        ((settings,),) = self._database.query("SELECT settings FROM profiles WHERE key = ?", key)
        return ModelConfig.model_validate_json(settings)

    def save_profile(self, key: str, profile: BaselineProfile, model: ModelConfig) -> None:
        settings = model.model_dump_json(exclude_defaults=True, by_alias=True)
        self._database.upsert("profiles", {"key": key}, settings=settings, document=to_json(profile))
