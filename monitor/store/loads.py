"""The record of each source that was loaded, and of the tables that hold its rows."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import Any, Literal

from monitor.config import ModelConfig
from monitor.config.dependencies import ROW_MEANING
from monitor.core.serialization import from_json, to_json
from monitor.engines.protocol import Partition
from monitor.schemas.sample import SourceFile
from monitor.store.database import Database

# The `id` and `arrival` of a staged load, until `LoadRepository.add_load` assigns them.
UNASSIGNED_ID = 0

LossKind = Literal["customers", "outcomes"]


@dataclass(frozen=True)
class Load:
    """One reading of a file, query or DataFrame. Its fields are columns of the table `loads`."""

    id: int
    model: str
    role: str
    source: str
    file_signature: str | None
    sha256: str
    parse_config_hash: str
    arrival: int  # the id of the load that first brought this content; later arrivals correct earlier ones
    loaded_at: datetime
    dropped: bool = False  # by the user, so that only new content or a restore brings it back
    # Both are set for a load that holds the rows of the load `origin` which the load `retained_by` did not replace.
    origin: int | None = None
    retained_by: int | None = None
    horizon: str = ""  # for outcomes: the horizon that they belong to; empty for the model's own
    header: tuple[str, ...] | None = None  # the source's column names; None for a load from format 1


@dataclass(frozen=True)
class Shortfall:
    """The customers or outcomes of a period that redeliveries have lost, and the user has not accepted."""

    kind: LossKind | Literal["merged"]  # "merged" if a partial delivery was completed with retained rows
    previous_count: int
    count: int  # those that remain; for "merged", those that were delivered
    previous_load_ids: tuple[int, ...]  # restoring these undoes the loss
    detected_at: datetime

    @property
    def lost_count(self) -> int:
        return self.previous_count - self.count


@dataclass(frozen=True)
class StoredPartition(Partition):
    """The rows of one load for one period. For a baseline, `period` is the version number."""

    load: Load
    period: str
    digest: str
    engine: str
    superseded: bool = False
    pruned: bool = False
    meaning: dict[str, Any] = field(default_factory=dict)  # the ROW_MEANING settings that it was read with
    # Both are set where the table has a day for each row.
    first_day: date | None = None
    last_day: date | None = None
    shortfall: Shortfall | None = None

    @property
    def file(self) -> SourceFile:
        return SourceFile(self.load.source, self.load.role, self.load.sha256, self.row_count)

    def is_comparable_with(self, other: "StoredPartition") -> bool:
        """Return whether one query can read the rows of both partitions."""
        return not (self.pruned or other.pruned) and self.engine == other.engine


def _parse_partition(load: Load, row: Sequence[Any]) -> StoredPartition:
    name, columns, row_count, period, digest, engine, superseded, pruned, meaning, *row = row
    first_day, last_day, shortfall, model_versions = row
    return StoredPartition(
        name,
        json.loads(columns),
        row_count,
        load,
        period,
        digest,
        engine,
        superseded,
        pruned,
        json.loads(meaning),
        first_day,
        last_day,
        from_json(Shortfall, shortfall) if shortfall else None,
        model_versions=json.loads(model_versions or "{}"),
    )


class LoadRepository:
    def __init__(self, database: Database, models: Mapping[str, ModelConfig]) -> None:
        self._database, self._models = database, models

    def list_loads(self, model: str) -> list[Load]:
        query = f"SELECT {', '.join(Load.__dataclass_fields__)} FROM loads WHERE model = ? ORDER BY id"
        rows = self._database.query_cached(query, model)
        return [replace(Load(*row), header=tuple(json.loads(header)) if header else None) for *row, header in rows]

    def get_latest(self, model: str, role: str, horizon: str = "") -> dict[str, Load]:
        """Return the newest load of each source, by source name."""
        loads = (load for load in self.list_loads(model) if (load.role, load.horizon) == (role, horizon))
        return {load.source: load for load in loads if load.retained_by is None}

    def list_partitions(
        self, model: str, superseded: bool = False, role: str | None = None, horizon: str = ""
    ) -> list[StoredPartition]:
        """Return the current partitions in order of arrival; with `superseded`, the replaced ones too.

        With `role`, only those of that role and `horizon` are returned.
        """
        loads = {load.id: load for load in self.list_loads(model)}
        rows = self._database.query_cached(
            "SELECT superseded, load, name, columns, rows, period, digest, engine, superseded, pruned, meaning, "
            "first_day, last_day, shortfall, model_versions FROM parts JOIN loads ON load = id WHERE model = ?",
            model,
        )
        partitions = (
            _parse_partition(loads[load_id], row)
            for is_superseded, load_id, *row in rows
            if (superseded or not is_superseded)
            and (role is None or (role, horizon) == (loads[load_id].role, loads[load_id].horizon))
        )
        return sorted(partitions, key=lambda partition: (partition.load.arrival, partition.period, partition.load.id))

    def list_tables(self) -> set[str]:
        """Return the names of the tables that the unpruned partitions of all models refer to."""
        return {name for (name,) in self._database.query("SELECT name FROM parts WHERE NOT pruned")}

    def add_load(
        self, load: Load, partitions: Iterable[StoredPartition], meaning: Mapping[str, Any] | None = None
    ) -> Load:
        """Record `load` within the caller's transaction, and return it with its new id.

        `meaning` defaults to the model's current ROW_MEANING settings.
        """
        load_id = self._database.get_next_id("loads")
        load = replace(load, id=load_id, arrival=load_id if load.arrival == UNASSIGNED_ID else load.arrival)
        meaning = meaning or self._models[load.model].select_horizon(load.horizon).get_settings(*ROW_MEANING)
        header = json.dumps(load.header) if load.header else None
        self._database.insert("loads", **vars(load) | {"header": header}, meaning=json.dumps(meaning))
        for partition in partitions:
            self._database.insert(
                "parts",
                name=partition.table,
                load=load.id,
                period=partition.period,
                digest=partition.digest,
                engine=partition.engine,
                columns=json.dumps(partition.columns),
                rows=partition.row_count,
                first_day=partition.first_day,
                last_day=partition.last_day,
                shortfall=to_json(partition.shortfall) if partition.shortfall else None,
                model_versions=json.dumps(partition.model_versions) if partition.model_versions else None,
            )
        return load

    def clear_shortfalls(self, partitions: Iterable[StoredPartition]) -> None:
        names = [partition.table for partition in partitions]
        self._database.query("UPDATE parts SET shortfall = NULL WHERE list_contains(?, name)", names)

    def has_run_between(self, model: str, start: datetime, end: datetime) -> bool:
        """Return whether a run of `model` started at or after `start` and before `end`."""
        query = "SELECT 1 FROM runs WHERE model = ? AND started_at >= ? AND started_at < ? LIMIT 1"
        return bool(self._database.query(query, model, start, end))

    def update_signature(self, load: Load, file_signature: str | None) -> None:
        self._database.query("UPDATE loads SET file_signature = ? WHERE id = ?", file_signature, load.id)

    def mark_dropped(self, load: Load) -> None:
        self._database.query("UPDATE loads SET dropped = TRUE WHERE id = ?", load.id)

    def rename_source(self, load: Load, source: str) -> None:
        """Rename the source of `load` to `source`, in all of its loads."""
        query = "UPDATE loads SET source = ? WHERE model = ? AND role = ? AND horizon = ? AND source = ?"
        self._database.query(query, source, load.model, load.role, load.horizon, load.source)

    def rename_horizon(self, model: str, old_name: str, new_name: str) -> None:
        self._database.query("UPDATE loads SET horizon = ? WHERE model = ? AND horizon = ?", new_name, model, old_name)

    def mark_superseded(self, partitions: Iterable[StoredPartition], superseded: bool = True) -> None:
        for partition in partitions:
            self._database.query("UPDATE parts SET superseded = ? WHERE name = ?", superseded, partition.table)

    def mark_pruned(self, partitions: Iterable[StoredPartition]) -> None:
        names = [partition.table for partition in partitions]
        self._database.query("UPDATE parts SET pruned = TRUE WHERE list_contains(?, name)", names)
