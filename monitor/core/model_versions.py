"""The model versions within a sample, and the baseline that each is compared with."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from monitor.core.bins import normalize_category


@dataclass(frozen=True)
class VersionRows:
    """The rows of one model version in a sample."""

    label: str
    raw_values: tuple[str, ...]  # the spellings of `label` in the sample
    baseline_label: str  # the version that it is compared with: `label`, unless the baseline has no such rows


def group_versions(
    row_counts: Iterable[Mapping[str, int]], known_labels: Collection[str] = ()
) -> dict[str, tuple[str, ...]]:
    """Return each version's spellings by its label, the version with the most rows first.

    Parameters
    ----------
    row_counts
        For each partition, the number of rows with each raw value.
    known_labels
        The labels that take precedence over a version's most frequent spelling.
    """
    totals: Counter[str] = sum(map(Counter, row_counts), Counter())
    labels = {normalize_category(label): label for label in known_labels}
    spellings: dict[str, list[str]] = {}
    for raw_value in sorted(totals, key=lambda value: (-totals[value], value)):
        spellings.setdefault(labels.setdefault(normalize_category(raw_value), raw_value), []).append(raw_value)
    newest_first = sorted(spellings, key=get_version_order, reverse=True)
    by_size = sorted(newest_first, key=lambda label: -sum(totals[value] for value in spellings[label]))
    return {label: tuple(spellings[label]) for label in by_size}


def assign_baselines(
    row_counts: Iterable[Mapping[str, int]], baseline_labels: Collection[str], previous_label: str | None = None
) -> list[VersionRows]:
    """Return a period's versions, the one with the most rows first.

    A version that is not among `baseline_labels` is compared with the largest of the period's versions that is. If none
    is, it is compared with `previous_label`, which the period before was compared with, or else with the newest.
    """
    versions = group_versions(row_counts, baseline_labels)
    if not versions:
        return []
    candidates = (label for label in (*versions, previous_label) if label in baseline_labels)
    fallback = next(candidates, None) or max(baseline_labels, key=get_version_order)
    return [
        VersionRows(label, raw_values, label if label in baseline_labels else fallback)
        for label, raw_values in versions.items()
    ]


def get_version_order(label: str) -> list[str | int]:
    """Return a sort key by which v9 precedes v10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d{1,18})", label.casefold()))]
