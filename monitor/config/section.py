"""The base class of every table in the config."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator


class UnknownKeysError(ValueError):
    def __init__(self, unknown_keys: list[str], known_keys: list[str]) -> None:
        super().__init__(", ".join(unknown_keys))
        self.unknown_keys, self.known_keys = unknown_keys, known_keys


class ConfigSection(BaseModel):
    """An immutable config table that rejects unknown keys."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True, str_strip_whitespace=True)

    @classmethod
    def list_keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @classmethod
    def validate_keys(cls, keys: Iterable[str]) -> None:
        known_keys = cls.list_keys()
        if unknown_keys := [key for key in keys if key not in known_keys]:
            raise UnknownKeysError(unknown_keys, known_keys)

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, table: Any) -> Any:
        if isinstance(table, dict):
            cls.validate_keys(table)
        return table
