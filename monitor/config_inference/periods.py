"""Inference of the period column, the date order and the frequency."""

import itertools
import statistics
from collections.abc import Sequence
from contextlib import suppress
from typing import get_args

from monitor.config_inference import names
from monitor.config_inference.guesses import MAX_LISTED_CANDIDATES, Guesses
from monitor.config_inference.inspector import TableInspector
from monitor.config_inference.names import matches_name
from monitor.core import formatting, periods
from monitor.core.periods import DateOrder, Frequency
from monitor.errors import InputError, UsageError
from monitor.sources.dates import PeriodError, contains_date, parse_periods
from monitor.sources.files import FileSource

_DEFAULT_FREQUENCY: Frequency = "month"
_DATE_ORDERS: tuple[DateOrder, ...] = get_args(DateOrder)
# The minimum number of days between consecutive periods for each frequency, finest first.
_MIN_GAP_DAYS: dict[Frequency, int] = {"day": 0, "week": 6, "month": 21, "quarter": 80}


def guess_periods(guesses: Guesses, files: Sequence[FileSource], newest: TableInspector) -> list[str]:
    """Guess `period_column`, `date_order` and `frequency`, and return the sorted periods or days that were seen.

    They come from the names of `files`, or from a column of the newest one.
    """
    dated_names = [next(filter(contains_date, source.period_names), "") for source in files]
    _guess_period_column(guesses, files, dated_names, newest)
    column = guesses.settings.get("period_column")
    try:
        labels = _parse_finest_periods(guesses, newest.list_date_texts(column) if column else dated_names)
    except PeriodError as error:
        source, location = (newest.table.name, f"column {column!r}") if column else (error.text, "in its name")
        raise InputError(source, error.problem, error.hint, location=location, value=error.text) from error
    frequency = _infer_frequency(labels)
    # Daily dates within a column belong to individual customers, who are best evaluated by month.
    if frequency != _DEFAULT_FREQUENCY and not (column and frequency == "day"):
        guesses.set_default("frequency", frequency, "from the dates of the periods")
    return labels


def _guess_period_column(
    guesses: Guesses, files: Sequence[FileSource], dated_names: Sequence[str], newest: TableInspector
) -> None:
    date_columns = [name for name, profile in newest.columns.items() if profile.is_date]
    named_columns = [name for name in date_columns if matches_name(name, names.PERIOD)]
    if not all(dated_names):
        guesses.select_column(
            "period_column", ("by its name", lambda: named_columns), ("the only column of dates", lambda: date_columns)
        )
        if "period_column" not in guesses.settings:
            columns = formatting.format_list(list(newest.columns), MAX_LISTED_CANDIDATES)
            raise UsageError(
                f"The name of {files[dated_names.index('')].name} contains no period. Name the files like "
                f"2026-03.csv, or pass --period-column with one of: {columns}."
            )
    elif len(files) == 1:
        # The date in its name may be the export date of a whole history.
        varying_columns = [name for name in named_columns if len(newest.list_date_texts(name)) > 1]
        guesses.select_column("period_column", ("the file contains several periods", lambda: varying_columns))


def _parse_finest_periods(guesses: Guesses, texts: Sequence[str]) -> list[str]:
    """Return the sorted periods at the finest frequency that fits all `texts`. Guess `date_order` if it matters."""
    explicit_order = guesses.settings.get("date_order")
    for frequency in _MIN_GAP_DAYS:
        periods_by_order = {}
        for order in (explicit_order,) if explicit_order else _DATE_ORDERS:
            with suppress(PeriodError):
                periods_by_order[order] = parse_periods(texts, frequency, order)
        if not periods_by_order:
            continue
        order, periods_by_text = next(iter(periods_by_order.items()))
        if any(other != periods_by_text for other in periods_by_order.values()):
            orders = " or ".join(periods_by_order)
            raise UsageError(f"Are dates such as {texts[0]!r} {orders}? Specify it with --date-order.")
        if len(periods_by_order) < len(_DATE_ORDERS):
            guesses.set_default("date_order", order, "some dates are valid only in this order")
        return sorted(set(periods_by_text.values()))
    # No frequency fits all texts. Parsing at the default frequency raises the error that names the invalid one.
    return sorted(set(parse_periods(texts, _DEFAULT_FREQUENCY, explicit_order).values()))


def _infer_frequency(labels: Sequence[str]) -> Frequency:
    """Return the frequency of the sorted `labels`; for dates, the one that fits their median gap."""
    if labels and (frequency := periods.get_frequency(labels[0])) != "day":
        return frequency
    gaps = [(later - earlier).days for earlier, later in itertools.pairwise(map(periods.get_start_date, labels))]
    if not gaps:
        return _DEFAULT_FREQUENCY
    median_gap = statistics.median_low(gaps)
    return next(frequency for frequency, min_gap in reversed(_MIN_GAP_DAYS.items()) if median_gap >= min_gap)
