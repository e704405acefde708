"""Queries for the joint distribution of indicators, which are given as SQL conditions. NULL counts as false."""

from collections.abc import Mapping, Sequence

import numpy as np

from monitor.core.summary import FloatArray
from monitor.engines.dataset import COUNT_COLUMN, Dataset
from monitor.schemas.measurement import Indicator

MAX_PATTERNS = 5_000
# A product of a word and a residue modulo `_PRIME` must fit in a BIGINT.
_WORD_BITS = 30
_PRIME, _MULTIPLIER = 2**31 - 1, 950_706_376


def count_pairs(
    dataset: Dataset, pairs: Sequence[tuple[Indicator, Indicator]], conditions: Mapping[Indicator, str]
) -> dict[int, FloatArray]:
    """Return the 2-by-2 table of weights of each pair that has `conditions`, by the pair's index, in one scan."""
    if not (present := {index: pair for index, pair in enumerate(pairs) if set(pair) <= conditions.keys()}):
        return {}
    indicators = dict.fromkeys(indicator for pair in present.values() for indicator in pair)
    aliases = {indicator: f"i{index}" for index, indicator in enumerate(indicators)}
    products = [f"{aliases[first]} AND {aliases[second]}" for first, second in present.values()]
    weight = _build_weight(dataset)
    sums = ", ".join(
        f"count_if({term})" if weight == "1" else f"sum(CASE WHEN {term} THEN row_weight END)"
        for term in ("TRUE", *aliases.values(), *products)
    )
    items = ", ".join(f"{conditions[indicator]} AS {alias}" for indicator, alias in aliases.items())
    (row,) = dataset.engine.fetch_rows(
        f"SELECT {sums} FROM (SELECT {items}, {weight} AS row_weight FROM {dataset.relation})"
    )
    total, *weights = (float(value or 0) for value in row)
    margins, tables = dict(zip(indicators, weights, strict=False)), {}
    for (index, (first, second)), both in zip(present.items(), weights[len(indicators) :], strict=True):
        first_only, second_only = margins[first] - both, margins[second] - both
        tables[index] = np.array([[total - margins[first] - second_only, second_only], [first_only, both]]).clip(0)
    return tables


def sample_patterns(dataset: Dataset, conditions: Sequence[str]) -> tuple[FloatArray, FloatArray]:
    """Return distinct combinations of the values of `conditions`, of shape (n_patterns, n_conditions), and weights.

    Above `MAX_PATTERNS` combinations, this is a priority sample, whose weights give unbiased totals. Its random numbers
    are an arithmetic hash of the combination, so it is the same on every engine and in every row order.

    References
    ----------
    Duffield, N., Lund, C. and Thorup, M. (2007). Priority sampling for estimation of arbitrary subset sums.
    Journal of the ACM, 54(6), article 32.
    """
    words = {
        f"w{start}": " + ".join(
            f"CASE WHEN {condition} THEN {2**bit} ELSE 0 END"
            for bit, condition in enumerate(conditions[start : start + _WORD_BITS])
        )
        for start in range(0, len(conditions), _WORD_BITS)
    }
    names, items = ", ".join(words), ", ".join(f"CAST({word} AS BIGINT) AS {name}" for name, word in words.items())
    terms = (f"({name} + 1) * {pow(_MULTIPLIER, power, _PRIME)} % {_PRIME}" for power, name in enumerate(words, 1))
    patterns = (
        f"SELECT {names}, ({' + '.join(terms)}) % {_PRIME} AS residue, sum(row_weight) AS total "
        f"FROM (SELECT {items}, {_build_weight(dataset)} AS row_weight FROM {dataset.relation}) GROUP BY {names}"
    )
    priorities, weights, *word_values = dataset.engine.fetch_arrays(
        f"SELECT CAST(total AS DOUBLE) * {_PRIME} / (residue * residue % {_PRIME} + 1) AS priority, total, {names} "
        f"FROM ({patterns}) ORDER BY priority DESC, {names} LIMIT {MAX_PATTERNS + 1}"
    )
    bits = np.column_stack(word_values).astype(np.int64)[:MAX_PATTERNS, :, None] >> np.arange(_WORD_BITS) & 1
    threshold = priorities[MAX_PATTERNS:].sum()
    return bits.reshape(len(bits), -1)[:, : len(conditions)].astype(float), weights[:MAX_PATTERNS].clip(threshold)


def _build_weight(dataset: Dataset) -> str:
    return " * ".join(name for name in (COUNT_COLUMN, "weight") if name in dataset.columns) or "1"
