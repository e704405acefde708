"""Populations whose true metrics are known, and samples of them drawn as counts.

A sample costs the same at any size, because what an engine would count is drawn directly.
"""

from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

from monitor.config import BinningConfig
from monitor.core.bins import MISSING_BIN, CategoryBins, normalize_category
from monitor.core.summary import BinnedCounts, ScoreCounts, Summary
from monitor.evaluation import baseline_spec

SEGMENTS = {
    "plan": {"basic": 0.6, "plus": 0.3, "premium": 0.1},
    "region": {"north": 0.4, "south": 0.3, "east": 0.25, "west": 0.05},
}
_FINE_LEVELS = 3000
_FEATURE_VALUES = 16


@dataclass(frozen=True)
class Population:
    """Customers lie on levels of risk. The log-odds of the event rise by `slope` for each unit of risk."""

    event_rate: float = 0.04
    auc: float = 0.76
    risk: str = "normal"  # or "skewed"
    score: str = "probability"  # or "points", which decrease as the risk rises
    levels: int = _FINE_LEVELS  # few levels are heavy ties
    weights: tuple[float, ...] = (1.0,)  # equally common
    undersampling: int = 1  # the baseline keeps one non-event in so many
    has_sampling_weights: bool = True  # whether the rows of an undersampled baseline say so
    decay: float = 1.0  # the share of the slope that is left
    event_rate_factor: float = 1.0  # a change in the event rate that the scores do not reflect

    @property
    def settings(self):
        return {"higher_is": "event" if self.score == "probability" else "non-event"}

    @cached_property
    def risks(self):
        shares = (np.arange(self.levels) + 0.5) / self.levels
        return (stats.norm if self.risk == "normal" else stats.gamma(2)).ppf(shares)

    @cached_property
    def probabilities(self):
        return self._compute_probabilities(_solve_slope(self._at_development) * self.decay)

    @cached_property
    def scores(self):
        """The model's score for each level, which decay does not change."""
        probabilities = self._at_development.probabilities
        return probabilities if self.score == "probability" else np.round(600 - 40 * special.logit(probabilities))

    @cached_property
    def true_metrics(self):
        level = np.unique(self.scores if self.score == "probability" else -self.scores, return_inverse=True)[1]
        return _compute_true_metrics(np.bincount(level, self.probabilities), np.bincount(level, 1 - self.probabilities))

    def apply_decay(self, degradation):
        """Return a population with the same scores and event rate, and KS and lift `degradation` lower on average."""

        def compute_mean_degradation(decay):
            return np.mean(
                [replace(self, decay=decay).compute_degradation(self, name) for name in ("ks", "top_decile_lift")]
            )

        return replace(
            self, decay=optimize.brentq(lambda decay: compute_mean_degradation(decay) - degradation, 0.05, 1, xtol=1e-4)
        )

    def scale_event_rate(self, factor):
        return replace(self, event_rate_factor=factor)

    def compute_degradation(self, healthy, metric):
        return 1 - self.true_metrics[metric] / healthy.true_metrics[metric]

    def draw_sample(self, generator, row_count, *, is_baseline=False):
        """Draw a sample. An undersampled baseline has the events of `row_count` customers, and fewer non-events."""
        thinning = np.array([self.undersampling if is_baseline else 1, 1])
        shares = np.column_stack([1 - self.probabilities, self.probabilities]) / thinning / self.levels
        shares = np.repeat(shares[..., None], len(self.weights), axis=2) / len(self.weights)
        counts = generator.multinomial(round(row_count * shares.sum()), shares.ravel() / shares.sum())
        direction = 1 if self.score == "probability" else -1
        counts = counts.reshape(shares.shape)[::direction]
        level, outcome, weight = np.nonzero(counts)
        weights = np.array(self.weights)[weight] * (thinning[outcome] if self.has_sampling_weights else 1)
        return Sample(self.scores[::direction][level], outcome, weights, counts[level, outcome, weight])

    @property
    def _at_development(self):
        return replace(self, decay=1.0, event_rate_factor=1.0)

    def _compute_probabilities(self, slope):
        def compute_residual(intercept):
            return special.expit(intercept + slope * self.risks).mean() - self.event_rate * self.event_rate_factor

        return special.expit(optimize.brentq(compute_residual, -60, 20) + slope * self.risks)


@cache
def _solve_slope(population):
    def compute_residual(slope):
        probabilities = population._compute_probabilities(slope)
        return _compute_true_metrics(probabilities, 1 - probabilities)["auc"] - population.auc

    return optimize.brentq(compute_residual, 0.01, 6)


def _compute_true_metrics(events, non_events):
    """Compute metrics from each level's events and non-events, by increasing risk, without the product's code."""
    depths, true_positive_rates, false_positive_rates = (
        np.concatenate([[0], np.cumsum(counts[::-1]) / counts.sum()])
        for counts in (events + non_events, events, non_events)
    )
    auc = np.trapezoid(true_positive_rates, false_positive_rates)
    lift = np.interp(0.1, depths, true_positive_rates) * 10
    return {
        "ks": (true_positive_rates - false_positive_rates).max(),
        "top_decile_lift": lift,
        "auc": auc,
        "gini": 2 * auc - 1,
    }


@dataclass(frozen=True)
class RegressionPopulation:
    """A regression, whose errors have a t distribution: the fewer its degrees of freedom, the heavier its tails."""

    degrees: float

    @property
    def settings(self):
        return {"task": "regression"}

    def draw_sample(self, generator, row_count, *, is_baseline=False):
        predicted = np.sort(generator.gamma(4, 25, row_count))
        actual = predicted * (1 + 0.2 * generator.standard_t(self.degrees, row_count))
        return Sample(predicted, actual, np.ones(row_count), np.ones(row_count, dtype=int))


@dataclass(frozen=True)
class Feature:
    """A column that follows the score more or less closely. Its last value is missing."""

    name: str
    values: tuple
    shares: np.ndarray
    association: float

    @classmethod
    def from_index(cls, index):
        """Build a feature. Every third is a category with a long tail, and every other one has missing values."""
        steps = np.arange(_FEATURE_VALUES)
        is_category = index % 3 == 2
        values = [f"kind {step}" for step in steps] if is_category else (steps * 1.5).tolist()
        shares = 0.55**steps if is_category else np.ones(_FEATURE_VALUES)
        missing = index % 2 * index / 200
        return cls(f"x{index}", (*values, None), np.append(shares / shares.sum() * (1 - missing), missing), 0.7**index)

    def fit_bins(self, rows, weight):
        """Fit the baseline's bins to the row count and the weight of each value."""
        if isinstance(self.values[0], str):
            return baseline_spec.fit_category_bins(
                self.name, {value: int(count) for value, count in zip(self.values, rows, strict=True) if count}
            )
        values = np.array(self.values[:-1])
        counts = ScoreCounts(values, np.full(len(values), np.nan), rows[:-1], weight[:-1], weight[:-1])
        return baseline_spec.fit_numeric_bins(self.name, counts.take(rows[:-1] > 0), BinningConfig())

    def compute_band_shares(self, bands):
        interaction = np.outer(np.linspace(-1, 1, bands), np.linspace(-1, 1, len(self.values)))
        shares = self.shares * np.exp(2 * self.association * interaction)
        return shares / shares.sum(axis=1, keepdims=True)


FEATURES = tuple(Feature.from_index(index) for index in range(30))


@dataclass(frozen=True)
class Sample:
    """A sample, as groups of customers with the same score, outcome and weight, by increasing score."""

    score: np.ndarray
    outcome: np.ndarray
    weight: np.ndarray
    rows: np.ndarray
    segments: dict = field(default_factory=dict)  # rows by group and value
    features: dict = field(default_factory=dict)  # rows by weight, band, outcome and value

    def to_counts(self, rows=None):
        rows = (self.rows if rows is None else rows).astype(float)
        counts = ScoreCounts(self.score, self.outcome.astype(float), rows, rows * self.weight, rows * self.weight**2)
        return counts.take(rows > 0)

    def merge(self, *others):
        """Return the customers of all the samples, without segments and features."""
        columns = [
            np.concatenate([getattr(sample, name) for sample in (self, *others)])
            for name in ("score", "outcome", "weight", "rows")
        ]
        groups, indexes = np.unique(np.column_stack(columns[:3]), axis=0, return_inverse=True)
        score, outcome, weight = groups.T
        return Sample(score, outcome.astype(int), weight, np.bincount(indexes, columns[3]).astype(int))

    def simulate_campaign(self, generator, depth=0.1, holdout=0.1, saved=0.3):
        """Treat the best-scored customers but for a random holdout. Return all, treated and untreated."""
        is_targeted = np.cumsum(self.rows[::-1])[::-1] <= depth * self.rows.sum()
        treated = generator.binomial(self.rows, is_targeted * (1 - holdout))
        stayed = generator.binomial(treated, self.outcome * saved)
        everyone = Sample(
            self.score.repeat(2),
            np.column_stack([self.outcome, 0 * self.outcome]).ravel(),
            self.weight.repeat(2),
            np.column_stack([self.rows - stayed, stayed]).ravel(),
        )
        return everyone, self.to_counts(treated), self.to_counts(self.rows - treated)

    def add_columns(self, generator, spec):
        """Distribute the customers randomly over the values of every segment and feature."""
        indexes = self._locate_groups(spec)
        rows = np.zeros((len(self.weights), len(spec.bands) + 1, 2), dtype=int)
        np.add.at(rows, indexes, self.rows)
        return replace(
            self,
            segments={
                name: generator.multinomial(self.rows, list(shares.values())) for name, shares in SEGMENTS.items()
            },
            features={
                feature.name: generator.multinomial(rows, feature.compute_band_shares(rows.shape[1])[:, None])
                for feature in FEATURES
            },
        )

    def fit_column_bins(self, spec):
        rows = {name: counts.sum(axis=(1, 2)) for name, counts in self.features.items()}
        return replace(
            spec,
            features=tuple(
                feature.fit_bins(rows[feature.name].sum(axis=0), self.weights @ rows[feature.name])
                for feature in FEATURES
            ),
            segments=tuple(CategoryBins(name, tuple(values)) for name, values in SEGMENTS.items()),
        )

    def to_summary(self, spec):
        """Return the `Summary` that an engine would compute for these customers."""
        return Summary(
            self.to_counts(),
            features={
                bins.name: self._count_feature(feature, bins)
                for feature, bins in zip(FEATURES, spec.features, strict=False)
            },
            segments={
                name: {
                    value: self.to_counts(rows)
                    for value, rows in zip(SEGMENTS[name], counts.T, strict=True)
                    if rows.sum() > 9
                }
                for name, counts in self.segments.items()
            },
        )

    def to_table(self, spec):
        """Return the same customers, one per row."""
        table = pd.DataFrame({"score": self.score, "churn": self.outcome, "weight": self.weight})
        table = table.loc[table.index.repeat(self.rows)].reset_index(drop=True)
        for name, counts in self.segments.items():
            table[name] = np.resize(list(SEGMENTS[name]), counts.size).repeat(counts.ravel())
        order = np.lexsort([indexes.repeat(self.rows) for indexes in self._locate_groups(spec)[::-1]])
        for feature in FEATURES:
            counts = self.features[feature.name]
            values = np.resize(np.array(feature.values), counts.size).repeat(counts.ravel())
            table[feature.name] = pd.Series(values.tolist(), index=order)
        return table

    @cached_property
    def weights(self):
        return np.unique(self.weight)

    def _locate_groups(self, spec):
        return self.weights.searchsorted(self.weight), np.searchsorted(spec.bands, self.score, "right"), self.outcome

    def _count_feature(self, feature, bins):
        counts = self.features[feature.name]
        membership, new = _build_membership(feature.values, bins)
        binned = np.zeros((len(counts), len(bins.labels), counts.shape[1], 3))
        binned[..., :2] = np.moveaxis(counts @ membership, -1, 1)
        sums = [np.einsum("w,w...", self.weights**power, binned) for power in range(3)]
        rows = counts.sum(axis=(0, 1, 2))
        return BinnedCounts.from_sums(
            sums, {normalize_category(feature.values[index]): int(rows[index]) for index in new if rows[index]}
        )


@cache
def _build_membership(values, bins):
    """Return a one-hot matrix of each value's bin, and the indexes of the values that the baseline lacks."""
    if isinstance(bins, CategoryBins):
        indexes, new = (
            [bins.get_bin_index(value) for value in values],
            [index for index, value in enumerate(values) if bins.is_unseen(value)],
        )
    else:
        indexes, new = (
            [*np.array(bins.bin_index_by_interval)[np.searchsorted(bins.cuts, values[:-1], "right")], MISSING_BIN],
            [],
        )
    return np.eye(len(bins.labels))[indexes], new
