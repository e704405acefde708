"""SQL expressions that parse values as users write them, and raise an error for an invalid or ambiguous one."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from monitor.core.bins import MISSING_VALUE_TOKENS
from monitor.engines import sql
from monitor.engines.protocol import ERROR_MARKER, InvalidValueError
from monitor.errors import InputError
from monitor.sources import time_zones
from monitor.sources.notation import Notation
from monitor.sources.table import Column, Table

TRUE_LABELS = ("1", "true", "yes", "y", "t")
FALSE_LABELS = ("0", "false", "no", "n", "f")

NOT_A_NUMBER = "CAST('nan' AS DOUBLE)"

_PADDING = " \t\r\n\u00a0\u202f"
_DECORATION = sql.quote_string(f"[{_PADDING}'’%$€£]")
# With SAS's special missing values, .A to .Z and ._
_MISSING = "|".join([*map(re.escape, (*MISSING_VALUE_TOKENS, "none", "(null)", "-", "?")), r"\.[a-z_]"])
# As typeset, and as accountants and SAP write them: −5, (5) and 5-.
_NEGATIVE = r"'^(?:−(.+)|\((.+)\)|(.+)-)$', '-\1\2\3'"
_ISO_DAY = r"\d{4}-\d\d-\d\d[T ]"
# The time may come before the year, as in Tue Mar 31 10:00:00 2026, or have no colons, as in 20260331T100000.
_WITHOUT_TIME = r"'[T :]+\d\d?:\d\d.*?( (?:19|20)\d\d)?$|^(\d{8})[T_ ]?\d{6}Z?$', '\1\2'"


class TextIdsError(Exception):
    """An id is not an integer, so the table must be read again without `assumes_integer_ids`."""


@dataclass(frozen=True)
class _Rejection:
    """The reason for one `error()` call in a query."""

    column: Column
    problem: str
    hint: str


def build_is_missing_sql(column: Column) -> str:
    """Return a SQL condition that is true for a missing-value token, and NULL for NULL."""
    # Not an IN list, which DuckDB plans as a join for each column.
    return f"regexp_matches(lower({column.text}), {sql.quote_string(f'^[{_PADDING}]*(?:{_MISSING})[{_PADDING}]*$')})"


def is_word(text: str) -> bool:
    """Return whether `text` is certainly neither a number nor missing."""
    label = text.strip(_PADDING).lower()
    return label[:1].isalpha() and not label.startswith(("inf", "nan")) and not re.fullmatch(_MISSING, label)


def _build_is_grouped_sql(column: Column, groups: str) -> str:
    """Return a SQL condition for one to three digits followed by the pattern `groups`, with any sign or unit."""
    return rf"regexp_matches({column.text}, '^[^\d.,]*[1-9]\d{{0,2}}(?:{groups})[^\d.,]*$')"


def build_label_sql(column: Column) -> str:
    """Return SQL for a label in lower case, without padding, and with 1.0 or 1.00e+00 as 1."""
    integer_pattern = r"'^(?:(-?\d+)(?:[.,]0+)?(?:e[-+]0+)?|(0)e-\d+)$', '\1\2'"
    return f"regexp_replace(lower(trim({column.text}, {sql.quote_string(_PADDING)})), {integer_pattern})"


@dataclass
class ValueParser:
    """Builds the expressions of one query, and records the reason for each error that they can raise."""

    table: Table
    notations: Mapping[Column, Notation] = field(default_factory=dict)  # the default is a decimal point
    # By error number. None stands for a non-integer id under `Table.assumes_integer_ids`.
    _rejections: list[_Rejection | None] = field(default_factory=list)

    def translate_error(self, error: InvalidValueError) -> InputError | TextIdsError:
        """Return the exception to raise for an `error` from one of this parser's expressions."""
        rejection = self._rejections[error.number]
        if rejection is None:
            return TextIdsError()
        row_location = self.table.locate_value(rejection.column, error.value)
        location = ", ".join(filter(None, [row_location, f"column {rejection.column.name!r}"]))
        return InputError(self.table.name, rejection.problem, rejection.hint, location=location, value=error.value)

    def _build_rejection_sql(self, column: Column, problem: str, hint: str) -> str:
        return self._build_error_sql(column, _Rejection(column, problem, hint))

    def _build_error_sql(self, column: Column, rejection: _Rejection | None) -> str:
        error_number = len(self._rejections)
        self._rejections.append(rejection)
        return f"error('{ERROR_MARKER}{error_number}:' || coalesce({column.text}, '') || '{ERROR_MARKER}')"

    def build_strict_number_sql(self, column: Column) -> str:
        """Return SQL for a double that is NULL if missing. Any other value is an error."""
        hint = "Correct the value, or leave it empty if it is unknown."
        return self.build_number_sql(column, self._build_rejection_sql(column, "a value is not a number", hint))

    def build_number_sql(self, column: Column, invalid_sql: str = NOT_A_NUMBER) -> str:
        """Return SQL for a double: NULL if the value is missing, and `invalid_sql` if it is not a number."""
        if column.type == "float":
            return f"nullif(CAST({column.sql} AS DOUBLE), {NOT_A_NUMBER})"
        if column.type in ("integer", "boolean"):
            return f"CAST({column.sql} AS DOUBLE)"
        text, notation = column.text, self.notations.get(column, ".")
        plain = text
        if notation in (",", "both in doubt"):
            plain = f"CASE WHEN NOT contains({text}, '.') THEN {text} END"
            plain = f"replace({plain}, ',', '.')" if notation == "," else plain
        undecorated = self._build_plain_number_sql(column, notation)
        # The slow second cast runs only on the rows where the first one fails.
        return (
            f"coalesce(nullif(TRY_CAST({plain} AS DOUBLE), {NOT_A_NUMBER}), "
            f"CASE WHEN NOT {build_is_missing_sql(column)} "
            f"THEN coalesce(TRY_CAST({undecorated} AS DOUBLE), {invalid_sql}) END)"
        )

    def _build_plain_number_sql(self, column: Column, notation: Notation) -> str:
        """Return SQL for a number's text without grouping, currency or percent sign, and with a decimal point."""
        bare = f"regexp_replace(regexp_replace({column.text}, {_DECORATION}, '', 'g'), {_NEGATIVE})"
        exponent = f"CASE WHEN contains({column.text}, '%') THEN 'e-2' ELSE '' END"
        grouping_mark = self._build_grouping_mark_sql(column, notation)
        return f"replace(replace({bare}, {grouping_mark}, ''), ',', '.') || {exponent}"

    def _build_grouping_mark_sql(self, column: Column, notation: Notation) -> str:
        # One group is a fraction, unless the notation says otherwise. India groups in twos.
        by_commas = r"(?:,\d{2,3})*,\d{3}\.\d*|(?:,\d{2,3})+,\d{3}" + (r"|,\d{3}" if notation == "." else "")
        by_points = r"(?:\.\d{3})+,\d*|(?:\.\d{3}){2,}" + (r"|\.\d{3}" if notation == "," else "")
        cases = f"WHEN {_build_is_grouped_sql(column, by_commas)} THEN ',' "
        cases += f"WHEN {_build_is_grouped_sql(column, by_points)} THEN '.'"
        if notation not in (".", ","):
            problem = "a number could have a decimal mark or a thousands separator"
            hint = 'Set decimal = "," or decimal = "." to the mark that this file puts before decimals.'
            ambiguous_group = r",\d{3}" if notation == "comma in doubt" else r"[.,]\d{3}"
            error_sql = self._build_rejection_sql(column, problem, hint)
            cases += f" WHEN {_build_is_grouped_sql(column, ambiguous_group)} THEN {error_sql}"
        return f"CASE {cases} ELSE '' END"

    def build_validated_number_sql(self, column: Column, condition: str, problem: str) -> str:
        """Return SQL for a number that must satisfy the SQL `condition`, in which {} is the placeholder for it."""
        number = self.build_strict_number_sql(column)
        error_sql = self._build_rejection_sql(column, problem, "Correct the value.")
        return f"CASE WHEN NOT ({condition.replace('{}', number)}) THEN {error_sql} ELSE {number} END"

    def build_probability_sql(self, column: Column) -> str:
        return self.build_validated_number_sql(column, "{} BETWEEN 0 AND 1", "a probability is not between 0 and 1")

    def build_unit_sum_sql(self, columns: Sequence[Column], tolerance: float, problem: str, hint: str) -> str:
        """Return SQL for 1 if `columns` sum to 1, and NULL if one is missing. Any other sum is an error."""
        total = " + ".join(map(self.build_strict_number_sql, columns))
        error_sql = self._build_rejection_sql(columns[0], problem, hint)
        return (
            f"CAST(CASE WHEN abs({total} - 1) <= {sql.format_double(tolerance)} THEN 1 "
            f"WHEN {total} IS NOT NULL THEN {error_sql} END AS DOUBLE)"
        )

    def build_choice_sql(self, column: Column, labels: Sequence[str], problem: str, hint: str) -> str:
        """Return SQL for one of the normalized `labels`, or NULL if the value is missing. Any other is an error."""
        label, choices = build_label_sql(column), sql.quote_string_list(labels)
        return (
            f"CASE WHEN {column.text} IN {choices} THEN {column.text} WHEN {label} IN {choices} THEN {label} "
            f"WHEN NOT {build_is_missing_sql(column)} THEN {self._build_rejection_sql(column, problem, hint)} END"
        )

    def build_required_text_sql(self, column: Column, problem: str, hint: str) -> str:
        """Return SQL for the value as text without padding. A missing value is an error."""
        return (
            f"CASE WHEN NOT {build_is_missing_sql(column)} THEN trim({column.text}, {sql.quote_string(_PADDING)}) "
            f"ELSE {self._build_rejection_sql(column, problem, hint)} END"
        )

    def build_flag_sql(
        self, column: Column, true_labels: Sequence[str], false_labels: Sequence[str], problem: str, hint: str
    ) -> str:
        """Return SQL for 1 or 0, or NULL if the value is missing. Any other label is an error."""
        label = build_label_sql(column)
        # Plain 0 and 1 are by far the most common, and need no normalization.
        is_number = column.type in ("integer", "float", "boolean")
        plain = self.build_number_sql(column) if is_number else column.text
        shortcuts = "".join(
            f"WHEN {plain} = {digit if is_number else sql.quote_string(digit)} THEN {int(digit in true_labels)} "
            for digit in ("0", "1")
            if digit in (*true_labels, *false_labels)
        )
        return (
            f"CAST(CASE WHEN {column.sql} IS NULL THEN NULL {shortcuts}WHEN "
            f"{label} IN {sql.quote_string_list(true_labels)} THEN 1 "
            f"WHEN {label} IN {sql.quote_string_list(false_labels or true_labels)} THEN 0 "
            f"WHEN {build_is_missing_sql(column)} THEN NULL "
            f"ELSE {self._build_rejection_sql(column, problem, hint)} END AS TINYINT)"
        )

    def build_id_sql(self, column: Column) -> tuple[str, str]:
        """Return SQL for an id, and its SQL type. 7, 7.0 and '7' are one customer, and '007' is another."""
        if column.type == "integer":
            return f"CAST({column.sql} AS BIGINT)", "BIGINT"
        if self.table.assumes_integer_ids:
            is_not_integer = f"NOT regexp_matches({column.text}, '^(0|[1-9][0-9]{{0,17}})$')"
            error_sql = self._build_error_sql(column, None)
            return f"CASE WHEN {is_not_integer} THEN {error_sql} ELSE CAST({column.text} AS BIGINT) END", "BIGINT"
        hint = "Export the ids as text or as whole numbers."
        rounded_error = self._build_rejection_sql(
            column, "an id has been through a floating-point number and lost digits", hint
        )
        if column.type == "float":
            number = self.build_number_sql(column)
            is_exact = f"abs({number}) < {column.exact_below} AND {number} = floor({number})"
            return f"CASE WHEN NOT ({is_exact}) THEN {rounded_error} ELSE CAST({number} AS BIGINT) END", "BIGINT"
        text = f"trim({column.text}, {sql.quote_string(_PADDING)})"
        totals_error = self._build_rejection_sql(column, "a row holds totals, not a customer", "Remove that row.")
        return (
            rf"CASE WHEN regexp_matches({column.text}, '^[0-9]+$') THEN {column.text} "
            f"WHEN {build_is_missing_sql(column)} THEN NULL "
            f"WHEN regexp_matches(lower({text}), '^(grand |sub-?)?totals?:?$') THEN {totals_error} "
            # R writes 100000 as 1e+05, and only where nothing is lost.
            rf"WHEN regexp_matches({text}, '^\d(\.\d\d?)?e\+(0[5-9]|1[0-4])$') "
            f"THEN CAST(CAST(CAST({text} AS DOUBLE) AS BIGINT) AS VARCHAR) "
            rf"WHEN regexp_matches({text}, '^(\d([.,]\d+)?[eE]\+\d+|\d{{16,}}[.,]0)$') THEN {rounded_error} "
            # Exports meant for Excel write ="007" to keep the zeros.
            rf"""ELSE regexp_replace({text}, '^(?:(-?\d+)[.,]0+|="(.*)")$', '\1\2') END"""
        ), "VARCHAR"

    def build_period_text_sql(self, column: Column) -> str:
        """Return SQL for a period's text without its time of day, which would make nearly every row distinct."""
        if column.type == "time":
            return f"CAST(CAST({column.sql} AS DATE) AS VARCHAR)"
        text = f"trim({column.text})"
        local_time = rf"regexp_replace(regexp_extract({text}, '^(.{{11}}[\d:.]+)', 1), '^(.{{16}})$', '\1:00')"
        abbreviation = rf"regexp_extract({text}, '^.{{11}}[\d:.]+ ?(.*)', 1)"
        # DuckDB requires seconds before a UTC offset, and no space.
        with_seconds = rf"regexp_replace({text}, '^(.{{16}})([^:])', '\1:00\2')"
        iso_timestamp = rf"regexp_replace({with_seconds}, ' ([-+]\d)', '\1')"
        return (
            f"CASE WHEN length({text}) <= 10 THEN {text} "
            # Midnight denotes a date, which a time zone conversion must not move to another period.
            rf"WHEN regexp_matches({text}, '^{_ISO_DAY}00:00(:00[.0]*)?([^:.\d].*)?$') THEN substring({text}, 1, 10) "
            rf"WHEN regexp_matches({text}, '^{_ISO_DAY}\d\d:[\d:.]+ ?([-+]\d|UTC|GMT|Z|\w+/|[A-Z]+\d[A-Z])') "
            f"THEN coalesce(CAST(CAST(TRY_CAST({iso_timestamp} AS TIMESTAMPTZ) AS DATE) AS VARCHAR), '?') "
            rf"WHEN regexp_matches({text}, '^{_ISO_DAY}\d\d:[\d:.]+ ?[A-Z]{{3}}') "
            f"THEN {time_zones.build_date_sql(local_time, abbreviation)} "
            f"ELSE regexp_replace({text}, {_WITHOUT_TIME}) END"
        )
