"""Copying a source's rows into one table per period. They take effect only when a transaction records them."""

import hashlib
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from typing import Self

from monitor.config import ModelConfig
from monitor.core.concurrency import map_concurrently
from monitor.core.limits import MAX_MODEL_VERSIONS
from monitor.core.progress import ProgressCallback
from monitor.core.serialization import compute_digest, to_json
from monitor.engines import sql
from monitor.engines.matching import DAY_COLUMN
from monitor.engines.protocol import Engine, Partition
from monitor.errors import InputError
from monitor.ingestion import id_matching, reading
from monitor.ingestion.context import ModelContext
from monitor.ingestion.discovery import SourceSnapshot
from monitor.ingestion.tables import create_partition, fingerprint_partition
from monitor.schemas.measurement import ColumnSchema
from monitor.sources.dates import contains_date
from monitor.sources.selection import Role, Selection, list_stored_columns, read_source
from monitor.sources.table import Column, Source, Table
from monitor.store.fingerprints import compute_parse_config_hash
from monitor.store.loads import UNASSIGNED_ID, Load, StoredPartition


@dataclass(frozen=True)
class StagedLoad:
    """A source's rows before they are recorded. The load has no id yet."""

    load: Load
    partitions: list[StoredPartition]


@dataclass(frozen=True)
class Stager:
    """Stages the sources of any role."""

    engine: Engine
    model_name: str
    model: ModelConfig
    schema: ColumnSchema
    parse_config_hash: str
    loaded_at: datetime
    report_progress: ProgressCallback
    scores: Sequence[StoredPartition] = ()  # in which undated outcomes are looked up by id
    horizon: str = ""

    @classmethod
    def from_context(cls, context: ModelContext, role: Role, schema: ColumnSchema) -> Self:
        config_hash = compute_parse_config_hash(context.model, role, schema, context.config.timezone)
        scores = context.store.loads.list_partitions(context.name, role="periods") if role == "outcomes" else ()
        return cls(
            context.engine,
            context.name,
            context.model,
            schema,
            config_hash,
            context.now,
            context.report_progress,
            scores,
            context.horizon,
        )

    def stage_sources(self, snapshots: Sequence[SourceSnapshot], period: str | None = None) -> list[Future[StagedLoad]]:
        """Return a completed future for each snapshot.

        A baseline passes its version as `period`. Otherwise the period comes from a column, or else the source's name.
        """

        def stage_source(snapshot: SourceSnapshot) -> StagedLoad:
            self.report_progress(f"loading {snapshot.source.name}")
            return read_source(
                snapshot.source, self.engine, self.model, lambda table: self._stage_table(snapshot, table, period)
            )

        self.engine.release_memory()
        is_concurrent = self.engine.configure_memory(len(list_stored_columns(self.model, self.schema, "test")))
        return map_concurrently(stage_source, snapshots, is_concurrent)

    def _stage_table(self, snapshot: SourceSnapshot, table: Table, period: str | None) -> StagedLoad:
        with self._open_selection(snapshot, table) as selection:
            days: dict[str, list[date]] = {}
            if not selection.is_applicable:
                partitions = {}  # An empty partition would replace the stored outcomes, or be a list without events.
            elif selection.period_column is None:
                period = period or reading.parse_period_from_name(snapshot.source, self.model)
                partitions = {period: self._create_partition(selection.query, selection)}
            else:
                partitions, days = self._split_by_period(snapshot.source, table, selection, selection.period_column)
        if any(len(partition.model_versions) > MAX_MODEL_VERSIONS for partition in partitions.values()):
            problem = f"it has more than the limit of {MAX_MODEL_VERSIONS} model versions"
            location = f"column {self.model.version_column!r}"
            raise InputError(snapshot.source.name, problem, "Correct the setting version_column.", location=location)

        # A file of one period is identified by its SHA-256. Other rows are hashed, so that a redelivery changes only
        # the periods that differ, and outcomes that were merely saved again do not undo a later correction.
        is_file = snapshot.file_signature is not None
        uses_file_hash = is_file and selection.period_column is None and snapshot.role != "outcomes"
        content_hashes = {
            label: snapshot.sha256 if uses_file_hash else fingerprint_partition(self.engine, partition)
            for label, partition in partitions.items()
        }
        # A query or DataFrame has no bytes to hash. A period that comes from a column is part of its content.
        content = to_json(content_hashes if selection.period_column else [*content_hashes.values()])
        load = Load(
            id=UNASSIGNED_ID,
            model=self.model_name,
            role=snapshot.role,
            source=snapshot.source.name,
            file_signature=snapshot.file_signature,
            sha256=snapshot.sha256 if is_file else hashlib.sha256(content.encode()).hexdigest(),
            parse_config_hash=self.parse_config_hash,
            arrival=snapshot.previous.arrival if snapshot.previous and snapshot.is_unchanged_file else UNASSIGNED_ID,
            loaded_at=self.loaded_at,
            horizon=self.horizon,
            header=tuple(column.name for column in table.columns if column.name),
        )
        staged_partitions = [
            StoredPartition(
                **vars(partition),
                load=load,
                period=label,
                digest=compute_digest(content_hashes[label], self.parse_config_hash),
                engine=self.model.engine,
                first_day=min(days.get(label, ()), default=None),
                last_day=max(days.get(label, ()), default=None),
            )
            for label, partition in partitions.items()
        ]
        return StagedLoad(load, staged_partitions)

    @contextmanager
    def _open_selection(self, snapshot: SourceSnapshot, table: Table) -> Iterator[Selection]:
        with reading.open_selection(self.engine, table, self.model, self.schema, snapshot.role) as selection:
            header = (column.name for column in table.columns)
            has_outcomes = snapshot.role == "outcomes" and selection.is_applicable
            if has_outcomes and id_matching.is_undated(snapshot.source, header, self.model):
                with id_matching.select_scored_periods(self.engine, table, self.model, selection, self.scores) as dated:
                    yield dated
            else:
                yield selection

    def _split_by_period(
        self, source: Source, table: Table, selection: Selection, period_column: Column
    ) -> tuple[dict[str, Partition], dict[str, list[date]]]:
        """Return each period's partition, and each period's days if every row has one."""
        columns = ", ".join(selection.columns)
        with self.engine.create_temp_table(selection.query) as all_rows:
            period_by_value = reading.parse_period_column(self.engine, table, self.model, period_column, all_rows)
            if not period_by_value:
                if not any(map(contains_date, source.period_names)):
                    return {}, {}
                period = reading.parse_period_from_name(source, self.model)
                return {period: self._create_partition(f"SELECT {columns} FROM {all_rows}", selection)}, {}

            indexes = {period: index for index, period in enumerate(sorted(set(period_by_value.values())))}
            day_by_value = reading.try_parse_days(list(period_by_value), self.model)
            days: dict[str, list[date]] = {}
            for raw_value, day in day_by_value.items():
                days.setdefault(period_by_value[raw_value], []).append(day)
            columns += f", {DAY_COLUMN}" if days else ""
            lookup_rows = ", ".join(
                f"({sql.quote_string(value)}, {indexes[period]}, {day_by_value[value].toordinal() if days else 0})"
                for value, period in period_by_value.items()
            )
            lookup = f"(VALUES {lookup_rows}) AS parsed(raw_value, period_index, {DAY_COLUMN})"
            joined = f"{all_rows} JOIN {lookup} ON period_text = raw_value"
            if len(indexes) == 1:
                return {min(indexes): self._create_partition(f"SELECT {columns} FROM {joined}", selection)}, days
            # Sorted by period, so that each period's rows can be read without scanning the others.
            sort_query = f"SELECT {columns}, period_index FROM {joined} ORDER BY period_index"
            with self.engine.create_temp_table(sort_query) as sorted_rows:
                query = f"SELECT {columns} FROM {sorted_rows} WHERE period_index = "
                partitions = {
                    period: self._create_partition(f"{query}{index}", selection) for period, index in indexes.items()
                }
            return partitions, days

    def _create_partition(self, query: str, selection: Selection) -> Partition:
        return create_partition(self.engine, self.model_name, query, selection.columns)
