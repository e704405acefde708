"""Fitting a `BaselineSpec`: the bins, score bands, cut-off and calibration that every period is measured with."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal

import numpy as np

from monitor.config import BinningConfig, ModelConfig
from monitor.core import limits
from monitor.core.bins import CategoryBins, NumericBins, compute_rounding_error, normalize_category
from monitor.core.summary import ScoreCounts
from monitor.metrics.strata import compute_quantiles
from monitor.schemas.measurement import BaselineSpec, MetricOptions, ScoreRange
from monitor.tasks import get_task

_DECILE_PROBABILITIES = np.arange(1, 10) / 10
# The share of the rows on the high-risk side of each boundary between score bands.
_BAND_DEPTHS = np.array([0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.25, 0.2, 0.15, 0.1, 0.07, 0.04, 0.02, 0.007])
_MAX_COMMON_CATEGORIES = 50
_MIN_COMMON_SHARE = 0.01
# Rounding to two significant digits changes a value by at most this share of it.
_MAX_RELATIVE_ROUNDING_ERROR = 0.05
# Under half of the distance to the nearest other value, so that no two tolerances overlap.
_MAX_GAP_SHARE = 0.45


def fit_numeric_bins(name: str, values: ScoreCounts, binning: BinningConfig) -> NumericBins:
    """Fit decile bins, unless `binning` has edges. A special code or a value with 10% of the weight gets a bin."""
    special = tuple(sorted(set(binning.special)))
    if binning.edges is not None:
        return NumericBins(name, tuple(sorted(set(binning.edges))), special, special)
    ordinary = values.take(~np.isin(values.score, special)) if special else values
    deciles = np.unique(compute_quantiles(ordinary, _DECILE_PROBABILITIES))
    # A value with 10% of the weight must equal one of the quantiles at steps of 5%.
    candidates = np.unique(compute_quantiles(ordinary, np.arange(1, 20) / 20))
    cumulative_weight = np.concatenate([[0.0], np.cumsum(ordinary.weight)])
    below, through = (cumulative_weight[ordinary.score.searchsorted(candidates, side)] for side in ("left", "right"))
    point_masses = candidates[(through - below) * 10 >= values.weight.sum() * (1 - 1e-12)].tolist()
    edges = tuple(sorted({*deciles.tolist(), *point_masses}))
    tolerances = tuple((edge, tolerance) for edge in edges if (tolerance := _compute_tolerance(edge, values, special)))
    return NumericBins(name, edges, tuple(sorted({*point_masses, *special})), special, tolerances=tolerances)


def _compute_tolerance(edge: float, values: ScoreCounts, special: tuple[float, ...]) -> float:
    """Return the distance within which a value differs from `edge` only by rounding; 0 in a continuous column.

    The column is discrete at `edge` if that value and both of its neighbours are repeated.
    """

    def find_span(value: float) -> slice:
        return slice(values.score.searchsorted(value, "left"), values.score.searchsorted(value, "right"))

    span = find_span(edge)
    if values.error_bound or values.row_count[span].sum() < limits.MIN_DISCLOSED_ROWS:
        return 0.0
    neighbours = [*values.score[: span.start][-1:].tolist(), *values.score[span.stop :][:1].tolist()]
    if any(values.row_count[find_span(neighbour)].sum() < 2 for neighbour in neighbours):
        return 0.0
    gap = min((abs(other - edge) for other in (*neighbours, *special)), default=abs(edge))
    limit = _MAX_RELATIVE_ROUNDING_ERROR * abs(edge)
    # The baseline may be the rounded side: then the error is half a unit of the last decimal of `edge`.
    half_unit = 0.5 * 10.0 ** min(0, int(Decimal(repr(edge)).normalize().as_tuple().exponent))
    return min(max(compute_rounding_error(edge, limit), min(half_unit, limit)), _MAX_GAP_SHARE * gap)


def fit_category_bins(
    name: str,
    row_count_by_value: Mapping[str | None, int],
    min_share: float = _MIN_COMMON_SHARE,
    max_count: int = _MAX_COMMON_CATEGORIES,
) -> CategoryBins:
    """Fit one bin for each common category, labelled with the category's most frequent raw value."""
    row_counts: Counter[str] = Counter()
    labels: dict[str, str] = {}
    for raw_value in sorted(filter(None, row_count_by_value), key=lambda value: (-row_count_by_value[value], value)):
        if (category := normalize_category(raw_value)) is not None:
            row_counts[category] += row_count_by_value[raw_value]
            labels.setdefault(category, " ".join(raw_value.split()))
    total_count = max(1, sum(row_count_by_value.values()))
    ranked = sorted(row_counts, key=lambda category: (-row_counts[category], category))
    min_row_count = max(limits.MIN_DISCLOSED_ROWS, min_share * total_count)
    common = [labels[category] for category in ranked[:max_count] if row_counts[category] >= min_row_count]
    # The Good-Turing estimate of the probability of an unseen category.
    novelty = sum(row_count == 1 for row_count in row_counts.values()) / total_count
    return CategoryBins(name, tuple(common), tuple(ranked[len(common) :]), novelty)


def mark_categories_rare(bins: CategoryBins, labels: Collection[str]) -> CategoryBins:
    """Move the common categories among `labels` to the bin "(other)", so that no output names them."""
    moved = filter(None, (normalize_category(label) for label in bins.common if label in labels))
    return replace(bins, common=tuple(label for label in bins.common if label not in labels), rare=(*moved, *bins.rare))


def compute_score_range(counts: ScoreCounts) -> ScoreRange | None:
    if not len(counts.score):
        return None
    low, high = float(counts.score[0]), float(counts.score[-1])
    # The second-lowest score tells whether there are one, two or more distinct scores.
    second = counts.score.take(counts.score.searchsorted(low, "right"), mode="clip")
    return ScoreRange(low, float(compute_quantiles(counts, np.array([0.5]))[0]), high, len({low, float(second), high}))


def get_metric_options(model: ModelConfig, classes: Sequence[str] = ()) -> MetricOptions:
    """Return the configured options. `cutoff` is None unless the config gives a number."""
    cutoff = model.cutoff if isinstance(model.cutoff, float) else None
    sign = 1 if model.higher_is == "event" else -1
    options = MetricOptions(model.task, sign, cutoff, model.beta, model.depth, model.predictors)
    return replace(options, classes=tuple(classes), class_columns=tuple(model.class_columns.values()))


def fit_score_spec(counts: ScoreCounts, model: ModelConfig, classes: Sequence[str] = ()) -> BaselineSpec:
    """Fit the fields of a spec that depend only on the baseline's scores and outcomes."""
    options, score_range = get_metric_options(model, classes), compute_score_range(counts)
    bins = fit_numeric_bins(model.score_column, counts, model.get_binning(model.score_column))
    bands = np.unique(compute_quantiles(counts, 1 - _BAND_DEPTHS if options.sign > 0 else _BAND_DEPTHS))
    spec = BaselineSpec(options, bins, tuple(bands.tolist()))
    if score_range is None:
        return spec
    spec = get_task(model.task).fit_spec(spec, counts, score_range, model.cutoff)
    if isinstance(model.cutoff, str) and spec.options.cutoff is not None:
        # A fitted cut-off can equal a discrete score, which a period may export with fewer decimals.
        tolerance = _compute_tolerance(spec.options.cutoff, counts, special=())
        return replace(spec, options=replace(spec.options, cutoff_tolerance=tolerance))
    return spec
