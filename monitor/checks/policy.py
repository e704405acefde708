"""The thresholds of each check: the registered defaults, overridden by the config's `checks`."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Self

from monitor.checks.base import MATERIAL_DEGRADATION, CheckThresholds
from monitor.checks.registry import list_checks
from monitor.config import CheckConfig, ModelConfig
from monitor.errors import ConfigError, suggest_closest
from monitor.metrics import METRICS
from monitor.tasks import get_task


class Policy:
    """The `CheckThresholds` of every check, by name.

    Raises
    ------
    ConfigError
        If `configs` names an unknown check, or a setting that does not apply to its check.
    """

    def __init__(self, configs: Mapping[str, CheckConfig]) -> None:
        self._thresholds = {check.name: check.thresholds for check in list_checks()}
        for name, config in configs.items():
            _validate_config(name, config, self._thresholds)
            defaults = self._thresholds[name]
            # Naming a metric enables its degradation check, unless the config only sets a floor or a ceiling.
            if not defaults.enabled and _has_limit(config):
                defaults = replace(defaults, amber=None, red=None)
            self._thresholds[name] = defaults.apply_config(config)

    @classmethod
    def from_model(cls, model: ModelConfig) -> Self:
        """Build the policy of `model`. Reject a check on a metric that the model lacks, which could never fire."""
        for name, config in model.checks.items():
            if config.enabled and name in METRICS:
                if name not in (metrics := get_task(model.task).metric_names):
                    raise ConfigError(f'checks.{name}: it does not apply where task = "{model.task}".')
                if (option := metrics.get_required_option(name)) and getattr(model, option) is None:
                    raise ConfigError(f"checks.{name}: it needs the model's setting {option}.")
        for horizon in model.horizons:
            try:
                cls.from_model(model.select_horizon(horizon))
            except ConfigError as error:
                raise ConfigError(f"horizons.{horizon}.{error}") from None
        return cls(model.checks)

    def __getitem__(self, check_name: str) -> CheckThresholds:
        return self._thresholds[check_name]

    def get_material_degradation(self, metric_name: str) -> float:
        """Return the relative degradation that counts as material, even if the metric's check is disabled."""
        amber = self[metric_name].amber
        return MATERIAL_DEGRADATION if amber is None else amber


def _has_limit(config: CheckConfig) -> bool:
    return config.floor is not None or config.ceiling is not None


def _validate_config(name: str, config: CheckConfig, check_names: Collection[str]) -> None:
    if name not in check_names:
        hint = suggest_closest(name, list(check_names)) or f"The checks are: {', '.join(check_names)}."
        raise ConfigError(f"checks.{name}: unknown check. {hint}".strip())
    if name not in METRICS:
        if _has_limit(config):
            raise ConfigError(
                f"checks.{name}: floor and ceiling are for metrics. For a hard limit, set red with noise_test = false."
            )
    elif config.enabled and not METRICS[name].relative:
        if config.amber is not None or config.red is not None or not _has_limit(config):
            raise ConfigError(f"checks.{name}: a relative change in it means nothing, so set only floor or ceiling.")
