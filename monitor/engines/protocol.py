"""The `Engine` protocol, and the errors that engines raise."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol

from monitor.errors import SensitiveError
from monitor.schemas.sample import SourceFile

# A query rejects a value by raising an error that contains "{ERROR_MARKER}{number}:{value}{ERROR_MARKER}".
ERROR_MARKER = "<fault>"


class InvalidValueError(Exception):
    """A query rejected `value`. `number` identifies the validation rule."""

    def __init__(self, message: str) -> None:
        number, _, self.value = message.split(ERROR_MARKER)[1].partition(":")
        self.number = int(number)


class UnreadableError(SensitiveError):
    """The engine could not parse its input. Its `message` may quote a value."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "The engine could not read the data.")


@dataclass(frozen=True)
class Partition:
    """The stored rows of one period from one source."""

    table: str
    columns: dict[str, str]  # SQL types by column name
    row_count: int
    model_versions: dict[str, int] = field(default_factory=dict, kw_only=True)  # row counts, by raw value


@dataclass(frozen=True)
class LateOutcomes:
    """The outcomes that came apart from a period's scores."""

    partitions: Sequence[Partition] = ()  # in order of arrival, since a later outcome overrides an earlier one
    absent_is_non_event: bool = False  # whether a customer who has no outcome anywhere is a non-event


NO_LATE_OUTCOMES = LateOutcomes()


@dataclass(frozen=True)
class PeriodRows:
    """All stored rows of one period."""

    scores: Sequence[Partition]
    outcomes: Mapping[str, LateOutcomes] = field(default_factory=dict)  # by horizon; the model's own has no name
    files: Sequence[SourceFile] = ()

    def get_outcomes(self, horizon: str) -> LateOutcomes:
        return self.outcomes.get(horizon, NO_LATE_OUTCOMES)


class Engine(Protocol):
    """Runs queries written in DuckDB's dialect. A relation is SQL text that can follow FROM."""

    def fetch_rows(self, query: str) -> list[tuple[Any, ...]]:
        """Return the result's rows."""

    def fetch_arrays(self, query: str) -> list[Any]:
        """Return the result's columns as numpy arrays of floats, with NaN for NULL."""

    def create_table(self, table: str, query: str) -> None:
        """Store the result of `query` as the persistent table `table`."""

    def get_relation(self, table: str) -> str:
        """Return the relation of a persistent table."""

    def list_tables(self) -> list[str]:
        """Return the names of the persistent tables."""

    def drop_table(self, table: str) -> None:
        """Delete a persistent table, if it exists."""

    def create_temp_table(self, query: str) -> AbstractContextManager[str]:
        """Yield a relation with the result of `query`, valid on the calling thread until the block exits."""

    def configure_memory(self, column_count: int) -> bool:
        """Prepare for tables of `column_count` columns; return whether two may be processed concurrently."""

    def release_memory(self) -> None:
        """Free cached data, unless another thread is running a query."""

    def compute_fingerprint(self, relation: str, columns: Sequence[str]) -> str:
        """Return a digest of the rows that does not depend on their order."""
