"""What the methods of `Monitor` return, and so what the commands print with `--json`."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from monitor.errors import ErrorText
from monitor.schemas.result import Status
from monitor.schemas.sample import SourceFile
from monitor.schemas.status import ModelStatus


@dataclass(frozen=True)
class ModelRunResult:
    """What a run did for one model."""

    loaded: tuple[str, ...] = ()  # the sources that brought new rows
    evaluated: tuple[str, ...] = ()  # the periods that have a new revision
    errors: tuple[ErrorText, ...] = ()
    is_look_back: bool = False  # `as_of` was before an earlier run's date, so no alert was changed


@dataclass(frozen=True)
class RunSummary:
    """The outcome of `Monitor.run`."""

    status: Status  # the worst of the models'
    failed: bool  # a model's run failed, a source was rejected, or a notification is undelivered
    models: dict[str, ModelStatus]
    work: dict[str, ModelRunResult]
    sent: int  # the number of notifications that reached their last recipient
    index: Path

    def __repr__(self) -> str:
        evaluated_count = sum(len(work.evaluated) for work in self.work.values())
        return (
            f"RunSummary(status={self.status!r}, failed={self.failed}, models={len(self.models)}, "
            f"evaluated={evaluated_count}, sent={self.sent})"
        )


@dataclass(frozen=True)
class BaselineEntry:
    """One version of a model's baseline."""

    model: str
    version: int
    since: str | None  # its first period; None for the first version
    adopted_at: datetime
    files: tuple[SourceFile, ...]


@dataclass(frozen=True)
class PruneResult:
    """What a prune did with one model's rows."""

    periods: tuple[str, ...]  # the periods whose rows were deleted
    rows: int  # the number of deleted rows, those of superseded loads included
    kept: dict[str, str]  # the periods that are old enough but keep their rows, with the reason


@dataclass(frozen=True)
class PruneSummary:
    """The outcome of `Monitor.prune`."""

    models: dict[str, PruneResult]
    bytes_before: int
    bytes_after: int
