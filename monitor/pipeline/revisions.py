"""Whether a new result is a revision of the stored one, and which input caused it."""

from dataclasses import dataclass, field, replace
from datetime import datetime

from monitor.core.formatting import format_list
from monitor.core.serialization import to_json
from monitor.schemas.result import ResultDocument
from monitor.schemas.status import RevisionCause
from monitor.store import Store
from monitor.store.fingerprints import select_result_settings


@dataclass
class RevisionLog:
    """The revisions that one run adds to one model."""

    causes: dict[str, RevisionCause] = field(default_factory=dict)  # by period, oldest first

    def save_revision(
        self, store: Store, model: str, previous: ResultDocument | None, current: ResultDocument, now: datetime
    ) -> None:
        """Add `current` as a revision if it differs from `previous`, or if `previous` was signed with another trend."""
        signed = store.signoffs.get_signed_report(model, previous.period, previous.revision) if previous else None
        has_new_trend = signed is not None and signed.earlier != store.results.list_points_before(model, current.period)
        has_earlier_change = has_new_trend or bool(self.causes)
        if cause := self._record_change(previous, current, has_new_trend):
            reason = _describe_change(previous, current, has_earlier_change) if previous else "it was loaded again"
            store.results.add_revision(model, current, cause, now, reason)

    def _record_change(
        self, previous: ResultDocument | None, current: ResultDocument, has_new_trend: bool
    ) -> RevisionCause | None:
        """Return the cause of the revision from `previous` to `current`; None if they are the same result."""
        cause: RevisionCause = "data"
        if previous is not None:
            previous, current = (
                replace(result, settings=select_result_settings(result.settings)) for result in (previous, current)
            )
            renumbered = replace(current, revision=previous.revision, version=previous.version)
            if to_json(previous) == to_json(renumbered) and not has_new_trend:
                return None
            # A period whose own inputs are unchanged was changed by the latest revision before it.
            cause = _find_changed_input(previous, current) or [cause, *self.causes.values()][-1]
        self.causes[current.period] = cause
        return cause


def _find_changed_input(previous: ResultDocument, current: ResultDocument) -> RevisionCause | None:
    """Return the period's own input that changed; None if only an earlier period or a rejected file did."""
    has_new_rows = previous.baseline.model_version != current.baseline.model_version == previous.model_version
    if previous.baseline.version != current.baseline.version or has_new_rows:
        return "baseline"
    changed_roles = {role for role, *_ in _list_files(previous) ^ _list_files(current)}
    has_same_counts = _count_rows(previous) == _count_rows(current)
    # New settings can make a run reload a file that has grown by other periods only.
    if previous.settings != current.settings and (has_same_counts or not changed_roles):
        return "policy"
    has_only_new_outcomes = _summarize_scores(previous) == _summarize_scores(current) and not has_same_counts
    if "periods" in changed_roles and not has_only_new_outcomes:
        return "data"
    if changed_roles or _list_outcome_states(previous) != _list_outcome_states(current):
        return "outcomes"
    return "baseline" if previous.samples["test"].metrics != current.samples["test"].metrics else None


def _describe_change(previous: ResultDocument, current: ResultDocument, has_earlier_change: bool) -> str:
    """Return a clause that names each input of the period that differs between the two results."""
    clauses = []
    if previous.baseline.version != current.baseline.version:
        clauses.append(f"baseline version {current.baseline.version} replaced version {previous.baseline.version}")
    before, after = (select_result_settings(result.settings) for result in (previous, current))
    if settings := [name for name in before | after if before.get(name) != after.get(name)]:
        clauses.append(f"the {'setting' if len(settings) == 1 else 'settings'} {format_list(settings)} changed")
    old_files, new_files = ({file.name: file for file in result.data.files} for result in (previous, current))
    names_by_change = {
        "loaded": [name for name in new_files if name not in old_files],
        "replaced": [name for name, file in new_files.items() if old_files.get(name, file) != file],
        "withdrawn": [name for name in old_files if name not in new_files],
    }
    clauses += [
        f"{format_list(names)} {'was' if len(names) == 1 else 'were'} {change}"
        for change, names in names_by_change.items()
        if names
    ]
    pairs = {"outcomes": (previous, current)} | {
        f"the outcomes of the horizon {name}": (previous.horizons[name], result)
        for name, result in current.horizons.items()
        if name in previous.horizons
    }
    clauses += [
        f"{subject} went from {old.outcomes} to {new.outcomes}"
        for subject, (old, new) in pairs.items()
        if old.outcomes != new.outcomes
    ]
    if clauses:
        return ", ".join(clauses)
    return "an earlier period changed" if has_earlier_change else "an earlier period or a data alert changed"


def _list_outcome_states(result: ResultDocument) -> list[str]:
    return [each.outcomes for each in (result, *result.horizons.values())]


def _list_files(result: ResultDocument) -> set[tuple[str, str, int]]:
    return {(file.role, file.sha256, file.rows) for file in result.data.files}


def _count_rows(result: ResultDocument) -> list[tuple[int, int, int | None]]:
    outcomes = (result, *result.horizons.values())
    return [(each.data.rows_read, each.data.labelled, each.samples["period"].events) for each in outcomes]


def _summarize_scores(result: ResultDocument) -> tuple[int, float | None]:
    return result.data.rows_read, result.drift.score.psi
