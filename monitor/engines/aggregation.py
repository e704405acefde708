"""Aggregation of a dataset into a `Summary`: its score counts, and its columns counted in the baseline's bins."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from monitor.core import limits
from monitor.core.bins import MISSING_BIN, OTHER_BIN, Bins, CategoryBins, MonitoredColumn, normalize_category
from monitor.core.summary import EVENT, NON_EVENT, UNLABELLED, BinnedCounts, ScoreCounts, Summary
from monitor.engines import counting, joint, sql
from monitor.engines.dataset import Dataset, expand_weight_sums
from monitor.metrics.families import OutcomeFamily
from monitor.schemas.measurement import BaselineSpec, Indicator

# A larger batch would save little time, and each column needs its own hash table.
_COLUMNS_PER_SCAN = 16
_OUTCOME_STATE_COUNT = len((NON_EVENT, EVENT, UNLABELLED))


@dataclass(frozen=True)
class _BinnedColumn:
    """A column of one dataset. `expression` is the SQL for a row's bin index."""

    bins: Bins
    expression: str
    # For a category column only: row counts, and the raw values of each bin.
    new_categories: dict[str, int] = field(default_factory=dict)
    row_count_by_bin: Counter[int] = field(default_factory=Counter)
    values_by_bin: dict[int, list[str]] = field(default_factory=dict)


def summarize_dataset(dataset: Dataset, spec: BaselineSpec, family: OutcomeFamily) -> Summary:
    """Count the scores, features, segments and challengers of `spec`. Columns that `dataset` lacks are omitted."""
    columns = [_bin_column(dataset, bins) for bins in spec.features if _get_storage_name(bins) in dataset.columns]
    features: dict[str, BinnedCounts] = {}
    for start in range(0, len(columns), _COLUMNS_PER_SCAN):
        features |= _count_by_bin(dataset, spec.bands, family, columns[start : start + _COLUMNS_PER_SCAN])
    for column in columns:
        name = column.bins.name
        constant_value = _find_constant_value(dataset, column.bins, features[name])
        features[name] = replace(features[name], constant_value=constant_value)
    challengers = (MonitoredColumn(name, "number") for name in spec.challengers)
    indicators = (indicator for pair in spec.companions for indicator in pair)
    return Summary(
        counts=counting.count_scores(dataset),
        features=features,
        segments={
            bins.name: count_scores_by_category(dataset, bins)
            for bins in spec.segments
            if _get_storage_name(bins) in dataset.columns
        },
        challengers={
            challenger.name: counting.count_score_pairs(dataset, challenger.storage_name)
            for challenger in challengers
            if challenger.storage_name in dataset.columns
        },
        companions=joint.count_pairs(dataset, spec.companions, _build_conditions(columns, indicators)),
    )


def build_conditions(dataset: Dataset, spec: BaselineSpec, indicators: Iterable[Indicator]) -> dict[Indicator, str]:
    """Return the SQL condition of each of `indicators`."""
    return _build_conditions([_bin_column(dataset, bins) for bins in spec.features], indicators)


def _build_conditions(columns: Sequence[_BinnedColumn], indicators: Iterable[Indicator]) -> dict[Indicator, str]:
    """Return the SQL condition of each indicator on the score or on one of `columns`."""
    columns_by_name: dict[str | None, _BinnedColumn] = {column.bins.name: column for column in columns}
    conditions = {}
    for indicator in indicators:
        column = columns_by_name.get(indicator.feature)
        if indicator.cut is not None and (column or indicator.feature is None):
            name = _get_storage_name(column.bins) if column else "score"
            conditions[indicator] = f"{name} >= {sql.format_double(indicator.cut)}"
        elif column:
            values = [value for index in indicator.categories for value in column.values_by_bin.get(index, ())]
            name = _get_storage_name(column.bins)
            conditions[indicator] = f"{name} IN {sql.quote_string_list(values)}" if values else "FALSE"
    return conditions


def count_raw_values(dataset: Dataset, column: str) -> dict[str | None, int]:
    """Return the row count of the most frequent values of a text column, up to `limits.MAX_CATEGORIES` + 1 of them."""
    query = f"SELECT {column}, {dataset.build_count()} FROM {dataset.relation} GROUP BY 1 ORDER BY 2 DESC, 1"
    return dict(dataset.engine.fetch_rows(f"{query} LIMIT {limits.MAX_CATEGORIES + 1}"))


def count_scores_by_category(dataset: Dataset, bins: CategoryBins) -> dict[str, ScoreCounts]:
    """Return the score counts of each bin that has enough customers to be disclosed."""
    counts_by_bin = counting.count_scores_by_group(dataset, _bin_column(dataset, bins).expression)
    withheld = find_labels_with_few_customers(dataset, bins)
    return {
        bins.labels[index]: counts
        for index, counts in counts_by_bin.items()
        if counts.row_count.sum() >= limits.MIN_DISCLOSED_ROWS and bins.labels[index] not in withheld
    }


def build_bin_expression(dataset: Dataset, bins: Bins) -> str:
    """Return SQL for the index of a row's bin."""
    return _bin_column(dataset, bins).expression


def filter_category(dataset: Dataset, bins: CategoryBins, label: str) -> Dataset:
    """Return the rows in the bin `label`."""
    return dataset.filter_rows(f"{_bin_column(dataset, bins).expression} = {bins.labels.index(label)}")


def find_labels_with_few_customers(dataset: Dataset, bins: CategoryBins) -> set[str]:
    """Return the labels of the bins with fewer than `limits.MIN_DISCLOSED_ROWS` distinct customers.

    This supplements the caller's test of the row count: without repeated ids, it runs no query and returns no label.
    A row without an id counts as one customer.
    """
    if not dataset.repeated_id_count:
        return set()
    column = _bin_column(dataset, bins)
    # A bin with this many rows has enough customers even if it contains every repeated id.
    safe_row_count = limits.MIN_DISCLOSED_ROWS + dataset.repeated_id_count
    indexes = [index for index in range(len(bins.labels)) if column.row_count_by_bin[index] < safe_row_count]
    # An empty bin needs no query.
    queried_indexes = ", ".join(str(index) for index in indexes if column.row_count_by_bin[index])
    query = (
        f"SELECT bin, count(DISTINCT id) + {dataset.build_count('id IS NULL')} "
        f"FROM (SELECT id, {column.expression} AS bin FROM {dataset.relation}) "
        f"WHERE bin IN ({queried_indexes}) GROUP BY bin"
    )
    customer_counts = dict(dataset.engine.fetch_rows(query)) if queried_indexes else {}
    return {bins.labels[index] for index in indexes if customer_counts.get(index, 0) < limits.MIN_DISCLOSED_ROWS}


def _get_storage_name(bins: Bins) -> str:
    return MonitoredColumn(bins.name, bins.kind).storage_name


def _find_constant_value(dataset: Dataset, bins: Bins, counts: BinnedCounts) -> float | None:
    """Return the only value of a numeric column, or None. It is queried only if all of its rows are in one bin."""
    if isinstance(bins, CategoryBins) or np.count_nonzero(counts.row_count.sum(axis=(1, 2))) != 1:
        return None
    column = _get_storage_name(bins)
    query = f"SELECT min({column}), min({column}) = max({column}) FROM {dataset.relation}"
    ((value, is_constant),) = dataset.engine.fetch_rows(query)
    return float(value) if is_constant else None


def _bin_column(dataset: Dataset, bins: Bins) -> _BinnedColumn:
    column = _get_storage_name(bins)
    other_index, missing_index = len(bins.labels) + OTHER_BIN, len(bins.labels) + MISSING_BIN
    missing_case = f"CASE WHEN {column} IS NULL THEN {missing_index}"
    if not isinstance(bins, CategoryBins):
        # NaN, which marks a value that was not a number, sorts above infinity.
        cuts, indexes = (*bins.cuts, float("nan")), (*bins.bin_index_by_interval, other_index)
        return _BinnedColumn(bins, f"{missing_case} ELSE {sql.build_step_expression(column, cuts, indexes)} END")
    # Raw values are matched in Python, so that case and padding are normalized identically on every engine.
    values_by_bin: defaultdict[int, list[str]] = defaultdict(list)
    new_categories: Counter[str] = Counter()
    row_count_by_bin: Counter[int] = Counter()
    for raw_value, row_count in count_raw_values(dataset, column).items():
        index = bins.get_bin_index(raw_value)
        row_count_by_bin[index] += row_count
        if raw_value is not None and index != other_index:
            values_by_bin[index].append(raw_value)
        if bins.is_unseen(raw_value):
            new_categories[normalize_category(raw_value) or ""] += row_count
    cases = "".join(
        f" WHEN {column} IN {sql.quote_string_list(values)} THEN {index}" for index, values in values_by_bin.items()
    )
    expression = f"{missing_case}{cases} ELSE {other_index} END"
    return _BinnedColumn(bins, expression, dict(new_categories), row_count_by_bin, values_by_bin)


def _count_by_bin(
    dataset: Dataset, band_cuts: Sequence[float], family: OutcomeFamily, columns: Sequence[_BinnedColumn]
) -> dict[str, BinnedCounts]:
    """Count `columns` by bin, score band and outcome state, in one scan.

    The columns' arrays are concatenated along the bin axis, and the query groups by the flat index into that array.
    """
    dataset = dataset.select_columns("score", "outcome", *(_get_storage_name(column.bins) for column in columns))
    band_count = len(band_cuts) + 1
    bin_stride = band_count * _OUTCOME_STATE_COUNT
    offsets = np.cumsum([0, *(len(column.bins.labels) for column in columns)]).tolist()

    state = (
        f"CASE WHEN outcome IS NULL THEN {UNLABELLED} WHEN {family.event_condition} THEN {EVENT} ELSE {NON_EVENT} END"
    )
    band_offset = sql.build_step_expression("score", band_cuts, range(0, bin_stride, _OUTCOME_STATE_COUNT))
    keys = [f"k{index}" for index in range(len(columns))]
    flat_indexes = ", ".join(
        f"({offset} + {column.expression}) * {bin_stride} + index_in_bin AS {key}"
        for key, offset, column in zip(keys, offsets, columns, strict=False)
    )
    weight_sums = dataset.build_weight_sums()
    regression_sums = _build_regression_sums(dataset) if family.is_continuous else []
    aggregates = ", ".join(f"{total} AS s{index}" for index, total in enumerate(weight_sums + regression_sums))
    flat_index, *totals = dataset.engine.fetch_arrays(
        f"SELECT coalesce({', '.join(keys)}, NULL) AS flat_index, {aggregates} FROM (SELECT *, {flat_indexes} "
        f"FROM (SELECT *, {band_offset} + {state} AS index_in_bin FROM {dataset.relation})) "
        f"GROUP BY GROUPING SETS ({', '.join(f'({key})' for key in keys)})"
    )

    dense = np.zeros((len(totals), offsets[-1] * bin_stride))
    dense[:, flat_index.astype(int)] = np.nan_to_num(totals)
    arrays = list(dense.reshape(len(totals), -1, band_count, _OUTCOME_STATE_COUNT))
    arrays = [*expand_weight_sums(arrays[: len(weight_sums)]), *arrays[len(weight_sums) :]]
    return {
        column.bins.name: BinnedCounts.from_sums([array[start:end] for array in arrays], column.new_categories)
        for column, start, end in zip(columns, offsets, offsets[1:], strict=False)
    }


def _build_regression_sums(dataset: Dataset) -> list[str]:
    """Return SQL for the `actual`, `predicted` and `squared_error` of `BinnedCounts`."""
    weight = "weight" if "weight" in dataset.columns else "1"
    terms = ("outcome", "score", f"{weight} * power(score - outcome, 2)")
    return [dataset.build_sum(f"{weight} * {term}") for term in terms]
