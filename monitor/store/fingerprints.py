"""The fingerprints that tell whether stored work is current. They are part of the store's format.

Each lists its inputs as plain values, so renaming a class or a field changes none. The release is in no fingerprint,
so an upgrade leaves issued figures as they are. To change one, recompute the stored values in a migration: clearing
them would make every pruned period stale, and those cannot be measured again.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from monitor.config import ModelConfig, dependencies
from monitor.core.serialization import compute_digest
from monitor.schemas.measurement import ColumnSchema
from monitor.schemas.result import Alert


def compute_parse_config_hash(model: ModelConfig, role: str, schema: ColumnSchema, timezone: str) -> str:
    """Return the fingerprint of the settings with which a source of this `role` is parsed."""
    if role == "outcomes":
        labels = schema.classes or schema.get_non_events(model.outcome)
        return compute_digest(model.get_settings(*dependencies.READ_OUTCOMES), labels, timezone)
    if role == "periods":
        settings = model.get_settings(*dependencies.READ_PERIODS)
        return compute_digest(settings, _serialize_schema(schema), timezone if model.period_column else None)
    return compute_digest(model.get_settings(*dependencies.READ_BASELINE))


def compute_profile_key(
    model_name: str, model: ModelConfig, version: int, schema: ColumnSchema, digests: Iterable[tuple[str, str]]
) -> str:
    """Return the fingerprint of a baseline's profile. `digests` holds each partition's role and digest."""
    settings = model.get_settings(*dependencies.MEASURE)
    return compute_digest(model_name, version, _serialize_schema(schema), sorted(digests), settings)


def compute_measurement_key(
    profile_key: str,
    score_digests: Iterable[str],
    outcome_digests: Sequence[str],
    absent_is_non_event: bool,
    others: Sequence[object] = (),
) -> str:
    """Return the fingerprint of a period's measurement. The order of outcomes counts, since later ones correct.

    `others` are the inputs that only horizons and further model versions add.
    """
    return compute_digest(profile_key, (sorted(score_digests), outcome_digests), absent_is_non_event, *others)


def compute_period_digest(
    period: str,
    measurement_key: str,
    window_closed: bool | None,
    problems: Iterable[Alert],
    is_open: bool = False,
    others: Sequence[object] = (),
) -> str:
    """Return the fingerprint of one period's own inputs to its result. `others` are those of horizons and windows."""
    alerts = sorted((alert.key, alert.level, alert.message, alert.advice) for alert in problems)
    return compute_digest(period, measurement_key, window_closed, is_open, alerts, *others)


def compute_result_key(settings: Mapping[str, Any], period_digests: Sequence[str]) -> str:
    """Return the fingerprint of a result. `period_digests` are those of all earlier periods, followed by its own.

    The checks read a year or more of earlier results, each of which depends on the results before it.
    """
    return compute_digest(json.dumps(select_result_settings(settings), sort_keys=True), "".join(period_digests))


def select_result_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return `settings` without the operational ones, which a result lists but does not depend on."""
    return {key: value for key, value in settings.items() if key not in dependencies.OPERATIONAL}


def _serialize_schema(schema: ColumnSchema) -> dict[str, Any]:
    features = [{"name": column.name, "kind": column.kind} for column in schema.features]
    values = {"features": features, "non_events": schema.non_events, "is_weighted": schema.is_weighted}
    optional_values = {"classes": schema.classes, "non_events_by_outcome": schema.non_events_by_outcome}
    return values | {key: value for key, value in optional_values.items() if value}
