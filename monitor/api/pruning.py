"""Validates and applies the arguments of `Monitor.prune`."""

from collections.abc import Callable, Sequence
from datetime import date

from monitor.api.period_lookup import parse_period
from monitor.errors import UsageError
from monitor.ingestion.context import ModelContext
from monitor.pipeline import retention
from monitor.schemas.commands import PruneSummary
from monitor.store import Store
from monitor.store.compaction import compact_store


def validate_retention(before: str | date | None, keep: int | None) -> None:
    if (before is None) == (keep is None):
        raise UsageError("Exactly one of --before PERIOD and --keep N is required.")
    if keep is not None and keep < 1:
        raise UsageError(f"--keep must be a number of periods, at least 1; got {keep}.")


def prune_models(
    store: Store,
    contexts: Sequence[ModelContext],
    before: str | date | None,
    keep: int | None,
    progress: Callable[[str], None],
) -> PruneSummary:
    """Prune the model of each of `contexts`, and compact `store`. If `before` is invalid for any, none is pruned."""
    first_retained = {
        context.name: retention.find_first_retained_period(store.results, context.name, keep)
        if keep
        else parse_period(context.model, str(before))
        for context in contexts
    }
    size_before = store.path.stat().st_size
    results = {context.name: retention.prune_rows(context, first_retained[context.name]) for context in contexts}
    progress("compacting the store")
    compact_store(store)
    return PruneSummary(results, size_before, store.path.stat().st_size)
