"""The stored rows that each period is measured from."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from monitor.config import ModelConfig
from monitor.config.dependencies import OUTCOME_MEANING
from monitor.core import formatting, periods
from monitor.core.model_versions import VersionRows, assign_baselines
from monitor.engines.protocol import LateOutcomes, PeriodRows
from monitor.ingestion.baselines import get_version_for_period
from monitor.schemas.result import Alert
from monitor.store import Store
from monitor.store.baselines import BaselineVersion
from monitor.store.fingerprints import compute_measurement_key
from monitor.store.loads import StoredPartition


@dataclass(frozen=True)
class PeriodInputs:
    period: str
    scores: list[StoredPartition]
    # By horizon, where the model's own outcome has no name: the late outcomes in order of arrival, if there are any.
    outcomes: dict[str, list[StoredPartition]]
    final_lists: list[str]  # the horizons for which absence from a list of events means a non-event
    baseline_version: int
    # The keys of the profiles that it is measured with, by model version. The first is that of the most rows.
    profile_keys: dict[str | None, str]
    versions: list[VersionRows]
    incompatible: list[StoredPartition]  # held by another engine, or parsed with other settings than the baseline

    @property
    def profile_key(self) -> str:
        return next(iter(self.profile_keys.values()))

    @property
    def model_version(self) -> str | None:
        return self.versions[0].label if self.versions else None

    @property
    def partitions(self) -> list[StoredPartition]:
        return [*self.scores, *itertools.chain.from_iterable(self.outcomes.values())]

    @property
    def row_count(self) -> int:
        return sum(partition.row_count for partition in self.scores)

    @property
    def pruned(self) -> list[StoredPartition]:
        return [partition for partition in self.partitions if partition.pruned]

    @property
    def is_measurable(self) -> bool:
        return not self.pruned and not self.incompatible

    @property
    def rows(self) -> PeriodRows:
        outcomes = {name: LateOutcomes(each, name in self.final_lists) for name, each in self.outcomes.items()}
        files = [partition.file for partition in self.partitions if not partition.load.horizon]
        # A file that horizons share is listed once.
        listed = {(file.name, file.sha256) for file in files}
        others = {(each.load.source, each.load.sha256): each.file for each in self.partitions if each.row_count}
        return PeriodRows(self.scores, outcomes, [*files, *(file for key, file in others.items() if key not in listed)])

    @functools.cached_property
    def fingerprint(self) -> str:
        digests = {name: [partition.digest for partition in each] for name, each in self.outcomes.items()}
        score_digests, own_digests = [partition.digest for partition in self.scores], digests.pop("", [])
        horizons = [(name, digests[name], name in self.final_lists) for name in sorted(digests)]
        others = [*horizons, *list(self.profile_keys.values())[1:]]
        return compute_measurement_key(self.profile_key, score_digests, own_digests, "" in self.final_lists, others)

    def is_poolable_with(self, other: "PeriodInputs") -> bool:
        """Return whether this period has scores of the baseline and the model version that `other` is mostly of."""
        labels: list[str | None] = [version.label for version in self.versions] or [None]
        return self.baseline_version == other.baseline_version and other.model_version in labels


def list_period_inputs(store: Store, model_name: str, model: ModelConfig, today: date) -> list[PeriodInputs]:
    """Return the inputs of each period that has scores, oldest first."""
    baselines = store.baselines.list_versions(model_name)
    settings = {name: model.select_horizon(name) for name in ("", *model.horizons)}
    # By role and horizon, then by period. A baseline partition's period is its version number.
    partitions: defaultdict[tuple[str, str], dict[str, list[StoredPartition]]] = defaultdict(dict)
    for partition in store.loads.list_partitions(model_name):
        partitions[partition.load.role, partition.load.horizon].setdefault(partition.period, []).append(partition)

    all_inputs, previous_label = [], None
    for period, scores in sorted(partitions["periods", ""].items()):
        baseline = get_version_for_period(baselines, period)
        outcomes = {name: each for name in settings if (each := partitions["outcomes", name].get(period))}
        meaning = partitions["test", ""][str(baseline.version)][0].meaning
        incompatible = [
            partition
            for partition in itertools.chain(scores, *outcomes.values())
            if not partition.pruned and not _is_compatible(partition, settings[partition.load.horizon], meaning)
        ]
        final_lists = [name for name in outcomes if _is_list_final(settings[name], period, today)]
        versions, profile_keys = _select_profiles(scores, baseline, previous_label)
        previous_label = next(iter(profile_keys)) or previous_label
        all_inputs.append(
            PeriodInputs(period, scores, outcomes, final_lists, baseline.version, profile_keys, versions, incompatible)
        )
    return all_inputs


def _is_list_final(model: ModelConfig, period: str, today: date) -> bool:
    """Return whether absence from the period's list of events means a non-event, because its window has closed."""
    return model.outcomes_list == "events" and periods.has_elapsed(period, model.outcome_window, today)


def _select_profiles(
    scores: Sequence[StoredPartition], baseline: BaselineVersion, previous_label: str | None
) -> tuple[list[VersionRows], dict[str | None, str]]:
    """Return the model versions of `scores`, and the key of each profile that they are compared with."""
    profiles = baseline.model_versions
    if not profiles:
        return [], {None: baseline.profile_key}
    versions = assign_baselines((partition.model_versions for partition in scores), profiles, previous_label)
    keys: dict[str | None, str] = {each.baseline_label: profiles[each.baseline_label].profile_key for each in versions}
    # A period without rows has no version. Any profile will do, but it must not change with each new version.
    return versions, keys or {None: next(iter(profiles.values())).profile_key}


def _is_compatible(partition: StoredPartition, model: ModelConfig, baseline_meaning: Mapping[str, Any]) -> bool:
    """Return whether the partition is in the model's engine, with the same score and outcome as its baseline."""
    if partition.engine != model.engine:
        return False
    if partition.load.role == "periods":
        return partition.meaning == baseline_meaning
    # Outcomes arrive late, so those of an earlier baseline's periods may follow the current settings.
    return any(
        all(partition.meaning.get(setting) == meaning.get(setting) for setting in OUTCOME_MEANING)
        for meaning in (baseline_meaning, model.get_settings(*OUTCOME_MEANING))
    )


def build_blocked_alerts(blocked: Sequence[PeriodInputs]) -> list[Alert]:
    """Return the `not_evaluated` alerts for periods that have changed but cannot be measured again."""
    alerts = []
    if pruned := [inputs for inputs in blocked if inputs.pruned]:
        load_ids = sorted({partition.load.id for inputs in pruned for partition in inputs.pruned})
        advice = (
            "The earlier results stand. To re-evaluate, reload the pruned files with: monitor loads "
            f"{' '.join(f'--restore {load_id}' for load_id in load_ids)}. "
            "To keep the earlier results, run `monitor prune` again. "
            "If the new rows replace a pruned load, withdraw that load with `monitor loads --drop ID`."
        )
        alerts.append(_build_blocked_alert(pruned, "the rows were pruned", advice, "pruned rows"))
    if incompatible := [inputs for inputs in blocked if not inputs.pruned]:
        sources = sorted({partition.load.source for inputs in incompatible for partition in inputs.incompatible})
        advice = (
            f"Any earlier results stand. Supply {formatting.format_list(sources)} again, or undo the change of "
            "settings. To keep the earlier results, run `monitor prune` on these periods."
        )
        reason = "the rows were loaded with other settings than the baseline"
        alerts.append(_build_blocked_alert(incompatible, reason, advice, "other settings"))
    return alerts


def _build_blocked_alert(blocked: Sequence[PeriodInputs], reason: str, advice: str, subject: str) -> Alert:
    labels = formatting.format_list([inputs.period for inputs in blocked])
    message = f"{labels} {'was' if len(blocked) == 1 else 'were'} not re-evaluated after a change, because {reason}"
    return Alert("not_evaluated", "amber", message, advice, subject)
