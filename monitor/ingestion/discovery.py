"""Finding the sources that a model's settings name, and detecting which have changed."""

import itertools
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from monitor.config import ModelConfig, QueryConfig, SourceConfig
from monitor.core import limits, periods
from monitor.core.urls import get_scheme
from monitor.errors import InputError
from monitor.ingestion.context import ModelContext
from monitor.sources.database import QuerySource, is_per_period
from monitor.sources.dataframes import FrameSource
from monitor.sources.dates import PeriodError, parse_periods
from monitor.sources.files import find_files
from monitor.sources.objects import find_objects
from monitor.sources.patterns import get_sort_key
from monitor.sources.selection import Role
from monitor.sources.spark import SparkFrameSource
from monitor.sources.spark_discovery import SparkSourceFinder
from monitor.sources.table import Source, get_signature_version
from monitor.store import Store
from monitor.store.loads import Load

BASELINE_ROLES: tuple[Role, ...] = ("test", "train", "validation")
PERIOD_ROLES: tuple[Role, ...] = ("periods", "outcomes")

# A per-period query runs again for this many of the newest complete periods, and for any that ended this recently.
_RECHECK_PERIOD_COUNT = 3
_RECHECK_DURATION = timedelta(days=14)


@dataclass(frozen=True)
class SourceSnapshot:
    """The current state of a source, with its previous load."""

    source: Source
    role: Role
    file_signature: str | None  # None for a query or DataFrame, whose content is unknown until it is read
    sha256: str
    previous: Load | None

    @property
    def has_same_content(self) -> bool:
        return self.previous is not None and self.previous.sha256 == self.sha256

    @property
    def is_unchanged_file(self) -> bool:
        return self.file_signature is not None and self.has_same_content

    @property
    def was_rewritten(self) -> bool:
        """Whether the signature shows a write since `previous`. A new signature version, after an upgrade, does not."""
        old, new = self.previous.file_signature if self.previous else None, self.file_signature
        if old and new and get_signature_version(old) != get_signature_version(new):
            return False
        return old != new


def list_period_roles(model: ModelConfig) -> list[tuple[Role, str]]:
    """Return the role and the horizon of each kind of source that belongs to periods, in the order of loading."""
    return [("periods", ""), *(("outcomes", horizon) for horizon in ("", *model.horizons))]


def snapshot_source(source: Source, role: Role, previous: Load | None) -> SourceSnapshot:
    """Return the source's current state. It is hashed only if its signature differs from that of `previous`."""
    signature = source.get_signature()
    if previous and signature is not None and previous.file_signature == signature:
        return SourceSnapshot(source, role, signature, previous.sha256, previous)
    return SourceSnapshot(source, role, signature, source.compute_sha256(), previous)


def update_file_signatures(store: Store, snapshots: Iterable[SourceSnapshot]) -> None:
    """Save the signatures of files that were touched but not changed, so that later runs do not hash them again."""
    for snapshot in snapshots:
        previous = snapshot.previous
        if previous and snapshot.has_same_content and previous.file_signature != snapshot.file_signature:
            with store.transaction():
                store.loads.update_signature(previous, snapshot.file_signature)


def find_sources(context: ModelContext, role: Role, complete_periods: Collection[str] = ()) -> list[Source]:
    """Return the sources of `role`. A per-period query skips all but the most recent of `complete_periods`."""
    setting: SourceConfig | None = getattr(context.model, role)
    if context.model.engine == "spark":
        return _find_spark_sources(context, role, setting)
    if not isinstance(setting, QueryConfig):
        return _find_path_sources(context, setting or (), expand_directories=role in PERIOD_ROLES)
    if role in BASELINE_ROLES or not is_per_period(setting):
        return [QuerySource(f"the {role} query", setting)]
    timezone = context.config.timezone if "timezone" in context.config.model_fields_set else None
    final_periods = _select_final_periods(context, complete_periods)
    return [
        QuerySource(f"the {role} query for {period}", setting, period, timezone)
        for period in _list_query_periods(context, role, setting)
        if period not in final_periods
    ]


def create_dataframe_source(context: ModelContext, name: str, dataframe: Any, period_names: tuple[str, ...]) -> Source:
    if context.model.engine == "spark":
        return SparkFrameSource(name, lambda: context.spark_engine, period_names, dataframe)
    if hasattr(type(dataframe), "sparkSession"):
        hint = 'Set engine = "spark" for the model, or convert it with toPandas().'
        raise InputError(name, "it is a Spark DataFrame", hint)
    return FrameSource(name, dataframe, period_names)


def _find_path_sources(context: ModelContext, patterns: Sequence[str], expand_directories: bool) -> list[Source]:
    """Return the local files and then the objects that `patterns` match, each sorted by name."""
    paths = [pattern for pattern in patterns if not get_scheme(pattern)]
    objects = {
        source.name: source
        for url in filter(get_scheme, patterns)
        for source in find_objects(url, context.store.engine, context.store.resources, expand_directories)
    }
    files = find_files(paths, context.config.directory, expand_directories)
    return [*files, *(objects[name] for name in sorted(objects, key=get_sort_key))]


def _find_spark_sources(context: ModelContext, role: Role, setting: SourceConfig | None) -> list[Source]:
    if isinstance(setting, QueryConfig):
        raise InputError(f"the {role} query", "Spark reads tables and Parquet paths", "Make it a view, and name that.")
    finder = SparkSourceFinder(context.config, lambda: context.spark_engine)
    sources = finder.find_sources(setting or (), role in PERIOD_ROLES, context.model.period_column)
    if {source.name for source in sources} - context.store.loads.get_latest(context.name, role).keys():
        # Started here, a failure fails the job once. Started by a source, it would reject each new source in turn.
        finder.get_engine()
    return list(sources)


def _list_query_periods(context: ModelContext, role: Role, setting: QueryConfig) -> list[str]:
    """Return the ended periods since `first_period`. Without it, an outcomes query covers the scored periods."""
    name, model = f"the {role} query", context.model
    if setting.first_period is not None:
        try:
            (first_period,) = parse_periods([setting.first_period], model.frequency, model.date_order).values()
        except PeriodError as error:
            raise InputError(name, error.problem, error.hint, location="first_period", value=error.text) from error
        candidates = periods.iterate_periods(first_period)
        labels = list(itertools.takewhile(lambda period: periods.get_end_date(period) <= context.today, candidates))
    elif role == "outcomes":
        scores = context.store.loads.list_partitions(context.name, role="periods")
        labels = sorted({partition.period for partition in scores})
    else:
        raise InputError(name, "it runs for each period, but has no first one", "Set first_period beside query.")
    if len(labels) > limits.MAX_PERIODS:
        raise InputError(name, f"it covers more than {limits.MAX_PERIODS:,} periods", "Set a later first_period.")
    return labels


def _select_final_periods(context: ModelContext, complete_periods: Collection[str]) -> set[str]:
    """Return the complete periods that are not queried again: old, pruned, or of an earlier baseline version."""
    versions = context.store.baselines.list_versions(context.name)
    pruned = {partition.period for partition in context.store.loads.list_partitions(context.name) if partition.pruned}
    return {
        period
        for index, period in enumerate(sorted(complete_periods, reverse=True))
        if (index >= _RECHECK_PERIOD_COUNT and context.today - periods.get_end_date(period) >= _RECHECK_DURATION)
        or period in pruned
        or period < versions[-1].since
    }
