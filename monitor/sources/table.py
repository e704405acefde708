"""The `Source` protocol, and the `Table` of named columns that every source opens as."""

import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Protocol

from monitor.core import formatting, limits
from monitor.core.bins import normalize_name
from monitor.engines.protocol import Engine
from monitor.errors import InputError, suggest_closest
from monitor.sources import vectors

ColumnType = Literal["text", "integer", "float", "boolean", "time"]
DecimalMark = Literal[".", ","]

# A float of each width represents every integer below its limit exactly.
FLOAT32_EXACT_LIMIT = 2**24
FLOAT64_EXACT_LIMIT = 2**53

# A typed source has values as its names if it was converted from a CSV file without a header.
_VALUE_AS_NAME = re.compile(r"-?\d*\.\d+|\d{7,}|\S+@\S+\.\w+")


@dataclass(frozen=True)
class Column:
    """A column's name in the source, and the SQL expression that selects it from the table's relation."""

    name: str
    sql: str
    type: ColumnType
    decimal: DecimalMark | None = None  # of numbers cast to text, if the format determines it
    exact_below: int = FLOAT64_EXACT_LIMIT  # the magnitude below which a float column holds integers exactly

    @property
    def text(self) -> str:
        return self.sql if self.type == "text" else f"CAST({self.sql} AS VARCHAR)"

    def select_element(self, name: str, keys: Sequence[str]) -> "Column":
        """Return the column `name` of this column's elements whose index or label is one of `keys`."""
        return Column(name, vectors.build_element_sql(self.text, keys), "text", decimal=".")


@dataclass(frozen=True)
class Table:
    """An opened source. `relation` is SQL that can follow FROM."""

    name: str
    relation: str
    columns: Sequence[Column]
    # Returns the location of a value's first occurrence, such as "line 12". Called only for an error message.
    locate_value: Callable[[Column, str], str] = lambda column, value: ""
    # Reads the same rows with a slower reader, which gives a precise error where the engine's reader fails.
    read_fallback: Callable[[], "Table"] | None = None
    # Integers are faster to store and count than text, so a text file's ids are first parsed as integers.
    assumes_integer_ids: bool = False
    has_semicolons: bool = False  # between fields, which suggests decimal commas
    # False unless the names demonstrably come from a header. They may then be a customer's values.
    has_header: bool = True

    def __post_init__(self) -> None:
        validate_column_count(self.name, len(self.columns))

    def find_column(self, name: str | None) -> Column | None:
        """Return the column `name`, or None. A name such as probability[1] selects an element of a column."""
        matches = self._columns_by_name.get(normalize_name(name), []) if name else []
        if name and not matches and (element := vectors.ELEMENT_NAME.fullmatch(name)):
            container = self.find_column(element["column"])
            return container and container.select_element(name, [element["key"]])
        if len(matches) > 1:
            self._require_header("several columns have the same name")
            raise InputError(self.name, f"{len(matches)} columns are named {name!r}", "Rename or remove all but one.")
        return matches[0] if matches else None

    def require_column(self, name: str) -> Column:
        if column := self.find_column(name):
            return column
        self._require_header(f"there is no column {name!r}")
        names = [column.name for column in self.columns if column.name]
        raise InputError(
            self.name,
            f"there is no column {name!r}",
            f"{suggest_closest(name, names)}Correct the file or the setting.",
            details=f"Its columns are {formatting.format_list([name[:40] for name in names], 40) or 'none'}.",
        )

    def _require_header(self, problem: str) -> None:
        """Raise InputError for `problem`, without any column's name, if the names may be a customer's values."""
        if not self.has_header or any(_VALUE_AS_NAME.fullmatch(column.name) for column in self.columns):
            hint = "Add a first row of column names or, if it has one, correct the file or the setting."
            raise InputError(self.name, f"{problem}, and the file seems to have no header", hint)

    @cached_property
    def _columns_by_name(self) -> dict[str, list[Column]]:
        by_name: dict[str, list[Column]] = {}
        for column in self.columns:
            by_name.setdefault(normalize_name(column.name), []).append(column)
        return by_name


def validate_column_count(name: str, column_count: int) -> None:
    if column_count > limits.MAX_COLUMNS:
        problem = f"it has {column_count:,} columns, and the limit is {limits.MAX_COLUMNS:,}"
        raise InputError(name, problem, "Export only the columns in use.")


@dataclass(frozen=True)
class ReadHints:
    """The settings that locate and decode the table within a file."""

    names: tuple[str, ...] = ()  # of the expected columns
    sheet: str | None = None
    encoding: str | None = None


class Source(Protocol):
    @property
    def name(self) -> str:
        """The name shown to the user, which also identifies the source across runs."""

    @property
    def period_names(self) -> tuple[str, ...]:
        """Strings that may name its period, the most likely first."""

    def get_signature(self) -> str | None:
        """Return a cheap value that changes whenever the content may have changed, or None if there is none.

        The prefix before a colon is unchanged by a rename.
        """

    def compute_sha256(self) -> str: ...

    def open(self, engine: Engine, hints: ReadHints) -> AbstractContextManager[Table]: ...


# Follows the version of a signature's format, if it has one. Signatures of different versions are not comparable.
SIGNATURE_VERSION_SEPARATOR = "|"


def get_signature_version(signature: str) -> str:
    return signature.rpartition(SIGNATURE_VERSION_SEPARATOR)[0]


def get_rename_invariant_signature(signature: str) -> str:
    return signature.partition(":")[0]
