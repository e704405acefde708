"""The top-level config, and the functions that read and validate it."""

import os
import re
import tomllib
import zoneinfo
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PrivateAttr,
    ValidationError,
    field_validator,
    model_validator,
)

from monitor.config.channels import ChannelConfig, EmailConfig, RoutingFilter, WebhookConfig
from monitor.config.defaults import apply_defaults, locate_default
from monitor.config.field_types import Label
from monitor.config.messages import format_validation_error, get_syntax_hint
from monitor.config.model import ModelConfig
from monitor.config.section import ConfigSection
from monitor.errors import ConfigError, UsageError, suggest_closest

SectionT = TypeVar("SectionT", bound=ConfigSection)


def _validate_timezone(name: str) -> str:
    try:
        zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError) as error:
        suggestion = suggest_closest(name, zoneinfo.available_timezones())
        raise ValueError(f'must be an IANA time zone such as "Europe/Brussels"; got {name!r}. {suggestion}') from error
    return name


def _validate_model_name(name: str) -> str:
    if not re.fullmatch(r"\w([\w .()&+-]{0,98}[\w)])?", name) or name.lower() == "index.html":
        raise ValueError("a model's name must be a valid directory name; use letters, digits, spaces, - and _")
    return name


def _validate_memory_limit(size: Any) -> Any:
    if not re.fullmatch(r"(?i)\d+(\.\d+)? ?[MGT]i?B", str(size).strip()):
        raise ValueError(f'must be a size such as "512MB" or "4GB"; got {size!r}')
    return size


class SparkConfig(ConfigSection):
    master: str | None = None
    rows: str | None = None
    options: dict[str, Label] = Field(default_factory=dict)


class Config(ConfigSection):
    """A whole config file."""

    models: dict[Annotated[str, AfterValidator(_validate_model_name)], ModelConfig] = Field(min_length=1)
    defaults: dict[str, Any] = Field(default_factory=dict)  # as written; `models` includes them
    store: Path = Path("monitor.duckdb")
    reports: Path = Path("reports")
    timezone: Annotated[str, AfterValidator(_validate_timezone)] = "UTC"
    lock_wait: float = Field(default=30, ge=0)
    memory_limit: Annotated[str, BeforeValidator(_validate_memory_limit)] | None = None
    email: EmailConfig | None = None
    webhooks: tuple[WebhookConfig, ...] = ()
    spark: SparkConfig = Field(default_factory=SparkConfig)

    _directory: Path = PrivateAttr(default_factory=Path.cwd)

    @model_validator(mode="before")
    @classmethod
    def _apply_defaults(cls, document: Any) -> Any:
        """Complete each model with the known keys of `defaults`. Tables of another type are left to their fields."""
        defaults, models = (document.get(key) if isinstance(document, dict) else None for key in ("defaults", "models"))
        if not isinstance(defaults, dict) or not isinstance(models, dict):
            return document
        defaults = {key: value for key, value in defaults.items() if key in ModelConfig.list_keys()}
        completed = {
            name: apply_defaults(name, settings, defaults) if isinstance(settings, dict) else settings
            for name, settings in models.items()
        }
        return document | {"models": completed}

    @field_validator("defaults")
    @classmethod
    def _validate_default_keys(cls, defaults: dict[str, Any]) -> dict[str, Any]:
        ModelConfig.validate_keys(defaults)
        return defaults

    @model_validator(mode="after")
    def _validate_model_names(self) -> Self:
        names_by_directory: dict[str, str] = {}
        for name in self.models:
            if (other := names_by_directory.setdefault(name.casefold(), name)) != name:
                raise ValueError(f"models {other!r} and {name!r} differ only in case, so they would share a directory")
        filters: list[RoutingFilter] = [*self.webhooks, *(self.email.routes if self.email else ())]
        for name in (name for routing_filter in filters for name in routing_filter.models or ()):
            if name not in self.models:
                raise ValueError(
                    f"a route or webhook names the unknown model {name!r}. {suggest_closest(name, self.models)}"
                )
        return self

    @property
    def directory(self) -> Path:
        return self._directory

    @property
    def has_channels(self) -> bool:
        """Whether notifications have any destination."""
        settings = (item for _, value in self for item in (value if isinstance(value, tuple) else [value]))
        return any(isinstance(item, ChannelConfig) for item in settings)

    def resolve_path(self, path: Path | str) -> Path:
        """Return the absolute form of a path that is relative to the config's directory."""
        return Path(os.path.normpath(self._directory / Path(path).expanduser()))

    def get_next_run(self, model: str, after: datetime) -> datetime:
        """Return the first scheduled time of `model` that is later than `after`."""
        from cronsim import CronSim

        run_times = CronSim(self.models[model].schedule, after.astimezone(zoneinfo.ZoneInfo(self.timezone)))
        # Compared as timestamps, since an hour of local time repeats when daylight saving time ends.
        return next(run_time for run_time in run_times if run_time.timestamp() > after.timestamp())

    def select_models(self, model: str | list[str] | None) -> list[str]:
        """Return the name or names in `model`, or all model names if it is None."""
        names = [model] if isinstance(model, str) else list(dict.fromkeys(self.models if model is None else model))
        for name in names:
            if name not in self.models:
                raise UsageError(
                    f"There is no model {name!r}. {suggest_closest(name, self.models)}"
                    f"The config has: {', '.join(self.models)}."
                )
        return names


_SECTION_LOCATIONS: dict[type[ConfigSection], str] = {
    Config: "at the top of the file, above the first [table]",
    ModelConfig: "under [models.NAME], above that model's other tables",
    EmailConfig: "under [email]",
}


def read_config(path: Path) -> Config:
    """Read and validate a config file. Raise ConfigError if it is missing or invalid."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        document = tomllib.loads(text)
    except FileNotFoundError as error:
        raise ConfigError(
            f"There is no config at {path}. Write one with `monitor init`, or name yours with --config."
        ) from error
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path} is not UTF-8, as TOML must be. Save it again as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}. {get_syntax_hint(text, str(error))}") from error
    config = validate_section(Config, document, str(path))
    config._directory = path.absolute().parent.resolve()
    return config


def validate_section(section: type[SectionT], values: Mapping[str, Any], origin: str) -> SectionT:
    """Build `section` from `values`, or raise ConfigError with one line per invalid key, prefixed with `origin`."""
    try:
        return section.model_validate(values)
    except ValidationError as error:
        locations = _SECTION_LOCATIONS if section is Config else {}
        errors = (locate_default(details, values) for details in error.errors())
        lines = dict.fromkeys(line for details in errors for line in format_validation_error(details, locations))
        # Not chained: pydantic's own message quotes the input, which may contain a misplaced secret.
        raise ConfigError("\n".join(f"{origin}: {line}" for line in lines)) from None


def build_standalone_config(settings: Mapping[str, Any], origin: str) -> ModelConfig:
    """Build a ModelConfig without sources from the keyword arguments of the function `origin`. None means unset."""
    placeholders = {"score": "score", "outcome": "outcome", "test": (), "periods": ()}
    explicit_settings = {key: value for key, value in settings.items() if value is not None}
    return validate_section(ModelConfig, placeholders | explicit_settings, origin)
