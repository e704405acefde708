"""The check for features that are joined to the wrong rows: they keep their histograms, but lose their associations."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from monitor.checks.base import FAMILY_ALPHA, CheckResult, CheckThresholds, Message
from monitor.checks.context import CheckContext, PsiTest
from monitor.checks.registry import register_check
from monitor.core.formatting import format_decimal, format_list
from monitor.metrics.uncertainty import compute_critical_z
from monitor.schemas.measurement import Association, Histogram

# A wrong join keeps the histogram, so a column with a larger PSI has another problem, which the drift checks report.
_MAX_PSI = 0.25
# The z-score at which an association counts as present.
_MIN_PRESENT_Z = 2.5
# A link to the score also weakens as other features vary more, so it is lost only if at most this share may remain.
_MAX_LOST_SCORE_SHARE = 0.2
_MAX_LISTED_FEATURES = 3
_ADVICE = "Check the join key and the row order of the source table, before you trust this period's scores."


class _Link(NamedTuple):
    """The association of two columns in the period and at the baseline. A `first` of None is the score."""

    first: str | None
    second: str
    state: Literal["intact", "lost", "inconclusive", "excluded"]
    value: float = 0.0  # with the sign that makes `baseline_value` positive
    baseline_value: float = 0.0

    @property
    def loss(self) -> float:
        return 1 - self.value / self.baseline_value


@dataclass(frozen=True)
class _Group:
    """Features that are still associated with one another, most important first."""

    features: tuple[str, ...]
    links: Sequence[_Link]  # to the score and to other groups

    def list_lost_links(self) -> list[_Link]:
        """Return the lost links to other features, strongest first."""
        lost = (link for link in self.links if link.first is not None and link.state == "lost")
        return sorted(lost, key=lambda link: -link.baseline_value)

    def find_lost_score_link(self) -> _Link | None:
        """Return the strongest lost link to the score; None if any such link is intact."""
        links = [link for link in self.links if link.first is None]
        lost = (link for link in links if link.state == "lost")
        is_attached = any(link.state == "intact" for link in links)
        return None if is_attached else max(lost, key=lambda link: link.baseline_value, default=None)


def _describe_link(link: _Link) -> str:
    return (
        f"the association of {link.second} with {link.first or 'the score'} fell from "
        f"{format_decimal(link.baseline_value, 2)} to {format_decimal(link.value, 2)}"
    )


def _format_wrong_join(features: Sequence[str], link: _Link) -> Message:
    advice = _ADVICE if link.first else f"{_ADVICE} If the model was replaced, adopt a new baseline."
    names = format_list(features, _MAX_LISTED_FEATURES)
    return Message(f"{names} may be joined to the wrong rows: {_describe_link(link)}", advice)


def _format_ambiguous_join(link: _Link) -> Message:
    return Message(f"{link.first} or {link.second} may be joined to the wrong rows: {_describe_link(link)}", _ADVICE)


@register_check(
    "feature_join",
    "feed",
    CheckThresholds(amber=0.6),
    {"decorrelated": _format_wrong_join, "ambiguous": _format_ambiguous_join},
)
def check_feature_join(context: CheckContext, thresholds: CheckThresholds) -> Iterator[CheckResult]:
    links = _compare_links(context, thresholds)
    if not any(link.state in ("intact", "lost") for link in links):
        return
    # The result without a subject resolves the earlier alerts on all other features.
    yield CheckResult("green")
    if not any(link.state == "lost" for link in links):
        return
    groups = _build_groups(context, links)
    yield from _find_detached_from_features(context, thresholds, groups)
    # If no feature follows the score, the fault is in the score, which the diagnosis reports.
    if any(link.first is None and link.state == "intact" for link in links):
        for group in groups:
            # A feature that the model does not use loses its link to the score when its companion breaks.
            is_explained = group.list_lost_links() or any(link.state == "excluded" for link in group.links)
            if not is_explained and (link := group.find_lost_score_link()):
                yield _build_result(group, link, thresholds)


def _compare_links(context: CheckContext, thresholds: CheckThresholds) -> list[_Link]:
    pairs = context.baseline.spec.companions
    if not pairs or not context.period.associations or not context.period.sample.rows:
        return []
    psi_tests: dict[str | None, PsiTest] = {None: context.compute_score_psi()}
    paired = {indicator.feature for pair in pairs for indicator in pair}
    psi_tests |= {
        name: context.compute_feature_psi(name) for name in context.list_unalerted_features() if name in paired
    }
    stable = {name for name, test in psi_tests.items() if test.psi < _MAX_PSI or not test.is_significant}
    critical_z, links = compute_critical_z(FAMILY_ALPHA / len(pairs)), []
    associations = zip(context.period.associations, context.baseline.test.associations, strict=True)
    for (first, second), (period, baseline) in zip(pairs, associations, strict=True):
        assert second.feature is not None
        link = _Link(first.feature, second.feature, "excluded")
        if {first.feature, second.feature} <= stable:
            link = _classify_link(link, period, baseline, thresholds, critical_z)
        links.append(link)
    return links


def _classify_link(
    link: _Link,
    period: Association | None,
    baseline: Association | None,
    thresholds: CheckThresholds,
    critical_z: float,
) -> _Link:
    if period is None or baseline is None or not baseline.value:
        return link._replace(state="inconclusive")
    link = link._replace(value=period.value * math.copysign(1, baseline.value), baseline_value=abs(baseline.value))
    is_significant = link.baseline_value - link.value > critical_z * math.hypot(period.error, baseline.error)
    lower_limit = link.value - _MIN_PRESENT_Z * period.error
    if link.first is None and lower_limit > _MAX_LOST_SCORE_SHARE * link.baseline_value:
        is_significant = False
    if thresholds.classify_severity(link.loss, is_significant):
        return link._replace(state="lost")
    is_present = lower_limit > 0 and not thresholds.classify_severity(link.loss)
    return link._replace(state="intact" if is_present else "inconclusive")


def _build_groups(context: CheckContext, links: Sequence[_Link]) -> list[_Group]:
    """Return the connected components of the intact links between features, most important first.

    A lost link within a group is a changed relationship, since a wrong join would cut the other links too. Links to the
    score connect nothing: a score that is computed from wrongly joined values still follows them.
    """
    histograms = context.baseline.test.features
    members = {name: frozenset([name]) for name in sorted(histograms, key=lambda name: -histograms[name].importance)}
    for link in links:
        if link.first is not None and link.state == "intact":
            union = members[link.first] | members[link.second]
            members |= dict.fromkeys(union, union)
    return [
        _Group(
            tuple(name for name in members if name in group),
            [link for link in links if (link.first in group) != (link.second in group)],
        )
        for group in dict.fromkeys(members.values())
    ]


def _find_detached_from_features(
    context: CheckContext, thresholds: CheckThresholds, groups: Sequence[_Group]
) -> Iterator[CheckResult]:
    """Yield an alert for each of the few groups that explain all lost links between features."""

    def rank_suspect(group: _Group) -> tuple[int, int]:
        return -len(group.list_lost_links()), len(group.features)

    unexplained = {link for group in groups for link in group.list_lost_links()}
    for group in sorted(groups, key=rank_suspect):
        if not (lost := [link for link in group.list_lost_links() if link in unexplained]):
            continue
        unexplained -= set(lost)
        rival = next(other for other in groups if other is not group and lost[0] in other.links)
        suspect = _select_suspect(context, group, rival) if rank_suspect(rival) == rank_suspect(group) else group
        yield _build_result(suspect or group, lost[0], thresholds, is_ambiguous=suspect is None)


def _select_suspect(context: CheckContext, major: _Group, minor: _Group) -> _Group | None:
    """Decide between two groups that lost only each other; `major` is the more important. None if nothing tells."""
    if context.can_assess_performance:
        (major_share, major_error), (minor_share, minor_error) = (
            _estimate_outcome_retention(context.period.features[name], context.baseline.test.features[name])
            for name in (major.features[0], minor.features[0])
        )
        if abs(major_share - minor_share) > _MIN_PRESENT_Z * math.hypot(major_error, minor_error):
            return major if major_share < minor_share else minor
    # The converse proves nothing: `minor` may have followed the score only through `major`.
    return major if major.find_lost_score_link() and not minor.find_lost_score_link() else None


def _estimate_outcome_retention(period: Histogram, baseline: Histogram) -> tuple[float, float]:
    """Return the slope of the bins' mean outcomes on the baseline's, and its standard error. A wrong join gives 0."""
    weights = np.array(period.labelled) * np.greater(baseline.labelled, 0)
    means = np.divide(baseline.observed, np.maximum(baseline.labelled, math.ulp(1)))
    deviations = (means - weights @ means / (weights.sum() or 1.0)) * (weights > 0)
    if not (sum_of_squares := float(weights @ deviations**2)):
        return 0.0, math.inf
    return float(deviations @ period.observed) / sum_of_squares, math.sqrt(
        deviations**2 @ period.variance
    ) / sum_of_squares


def _build_result(group: _Group, link: _Link, thresholds: CheckThresholds, is_ambiguous: bool = False) -> CheckResult:
    status, subject = thresholds.classify_effect(link.loss), group.features[0]
    if is_ambiguous:
        return CheckResult(status, "ambiguous", {"link": link}, subject)
    return CheckResult(status, "decorrelated", {"features": group.features, "link": link}, subject)
