"""The `[defaults]` table: model settings that every model has unless it sets its own."""

from collections.abc import Mapping
from typing import Any

from pydantic_core import ErrorDetails

from monitor.config.dependencies import SOURCES
from monitor.tasks.settings import DEFAULT_TASK, UNSUPPORTED_SETTINGS

# In a default path, this stands for the model's name.
_MODEL_PLACEHOLDER = "{model}"
# As a model's value, this removes a default. TOML has no null.
_UNSET = ""
# The tables that are merged key by key. Any other table, such as a query, is replaced whole.
_MERGED_TABLES = ("checks", "bins", "campaign", "horizons")


def apply_defaults(name: str, settings: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Return the unvalidated `settings` of the model `name`, completed with the `defaults` that its task supports."""
    task = str(settings.get("task", defaults.get("task", DEFAULT_TASK))).strip().lower()
    unsupported = next((keys for task_name, keys in UNSUPPORTED_SETTINGS.items() if task_name == task), ())
    inherited = {key: value for key, value in _expand_paths(defaults, name).items() if key not in unsupported}
    return _merge_tables(inherited, settings, _MERGED_TABLES)


def locate_default(error: ErrorDetails, document: Mapping[str, Any]) -> ErrorDetails:
    """Return `error` with its location under `defaults`, if that is where `document` has the invalid value."""
    match error["loc"], document.get("defaults"):
        case ("models", name, key, *rest), dict(defaults) if key in defaults and key not in document["models"][name]:
            return {**error, "loc": ("defaults", key, *rest)}
    return error


def _merge_tables(
    inherited: Mapping[str, Any], own: Mapping[str, Any], merged_keys: tuple[str, ...] | None = None
) -> dict[str, Any]:
    """Return `inherited` overridden by `own`. Nested tables are merged under `merged_keys`; by default under all."""
    merged = dict(inherited)
    for key, value in own.items():
        is_merged = key not in SOURCES and (merged_keys is None or key in merged_keys)
        if key in inherited and value == _UNSET:
            del merged[key]
        elif is_merged and isinstance(value, dict) and isinstance(inherited.get(key), dict):
            merged[key] = _merge_tables(inherited[key], value)
        else:
            merged[key] = value
    return merged


def _expand_paths(table: Mapping[str, Any], name: str) -> dict[str, Any]:
    """Replace the placeholder in the paths of `table` and of its horizons. A query is left as it is written."""

    def expand_path(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(expand_path, value))
        return value.replace(_MODEL_PLACEHOLDER, name) if isinstance(value, str) else value

    def expand_value(key: str, value: Any) -> Any:
        if key in SOURCES:
            return expand_path(value)
        return _expand_paths(value, name) if isinstance(value, dict) else value

    return {key: expand_value(key, value) for key, value in table.items()}
