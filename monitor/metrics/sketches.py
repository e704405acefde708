"""Fixed-size, order-independent sketches of a sample, and the test of whether one sample repeats another."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from monitor.core.summary import FloatArray, ScoreCounts
from monitor.metrics.families import OutcomeFamily
from monitor.metrics.strata import compute_quantiles
from monitor.metrics.uncertainty import compute_chi_square_tail
from monitor.schemas.measurement import SKETCH_BUCKETS, BucketCounts, Sketch

_QUANTILE_COUNT = 200
_DESIGN_EFFECT_ALPHA = 0.001


def build_sketch(counts: ScoreCounts, family: OutcomeFamily) -> Sketch:
    """Return the parts of a `Sketch` that need no customer id."""
    labelled = counts.select_labelled() if family.is_continuous else counts.take(counts.outcome == 1)
    shares = (np.arange(_QUANTILE_COUNT) + 0.5) / _QUANTILE_COUNT
    return Sketch(
        score_quantiles=tuple(compute_quantiles(counts, shares).tolist()),
        scores=count_by_bucket(counts.score, counts.row_count),
        event_scores=count_by_bucket(labelled.score, labelled.row_count) if not family.is_continuous else (),
        outcomes=count_by_bucket(labelled.outcome, labelled.row_count) if family.is_continuous else (),
    )


def count_by_bucket(values: FloatArray, row_counts: FloatArray) -> BucketCounts:
    """Sum `row_counts` by a hash of `values`, in single precision so that the file format does not matter."""
    with np.errstate(over="ignore"):
        bits = values.astype(np.float32).view(np.uint32)
    # Multiplicative hashing modulo 2**32. The shift keeps evenly spaced values from colliding in a pattern.
    multiplier = np.uint32(0x9E3779B1)
    bits = bits * multiplier
    buckets = (bits ^ (bits >> 15)) * multiplier // (2**32 // SKETCH_BUCKETS)
    return tuple(np.bincount(buckets, row_counts, SKETCH_BUCKETS).astype(np.int64).tolist())


def estimate_design_effect(samples: Sequence[BucketCounts]) -> float:
    """Estimate the factor by which keys that recur across `samples` inflate the variance of their total.

    All rows of a key share a bucket, so the buckets are replicates of the samples' totals. The factor is the variance
    of the buckets' sums over the sum of each sample's own variance, which already includes the keys that recur within
    it. Return 1 unless the factor is significantly higher.
    """
    counts = np.array(samples)
    if not (own_variance := counts.var(axis=1).sum()):
        return 1.0
    dispersion, degrees_of_freedom = float(counts.sum(axis=0).var() / own_variance), counts.shape[1] - 1
    p_value = compute_chi_square_tail(dispersion * degrees_of_freedom, degrees_of_freedom)
    return dispersion if p_value < _DESIGN_EFFECT_ALPHA else 1.0


@dataclass(frozen=True)
class SketchDifference:
    """An estimate of how many rows two samples do not share.

    Each such row moves one bucket by 1, so the chi-square distance between the bucket counts is proportional to
    their number, however many distinct values there are.
    """

    row_count: int  # of the later sample
    net_removed: int  # the earlier sample's row count minus `row_count`
    differing_row_count: float  # removed plus added
    degrees_of_freedom: float

    @classmethod
    def between(cls, later: BucketCounts, earlier: BucketCounts) -> Self | None:
        """Return None where either sketch is empty, or all rows are in one bucket."""
        if not any(later) or not any(earlier):
            return None
        counts = np.array([later, earlier], dtype=float)
        counts = counts[:, counts.any(axis=0)]
        if counts.shape[1] < 2:
            return None
        shares, removed = counts.sum(axis=0) / counts.sum(), counts[1] - counts[0]
        # The lower bound keeps one row with a rare value from dominating the distance.
        scales = np.maximum(shares, 1 / len(shares))
        variances = shares * (1 - shares) / scales
        distance = ((removed - removed.sum() * shares) ** 2 / scales).sum()
        # `shares` is estimated from both samples, which shrinks the distance by 4nm / (n + m)² for sizes n and m.
        distance *= counts.sum() ** 2 / (4 * counts.sum(axis=1).prod())
        # Satterthwaite's approximation, less the degree that the fixed total takes.
        degrees = max(1.0, variances.sum() ** 2 / (variances**2).sum() - 1)
        return cls(sum(later), int(removed.sum()), float(distance / variances.sum()), float(degrees))

    @property
    def added_row_count(self) -> float:
        return max(0.0, (self.differing_row_count - self.net_removed) / 2, -self.net_removed)

    @property
    def removed_row_count(self) -> float:
        return self.added_row_count + self.net_removed

    @property
    def turnover(self) -> float:
        """The share of the later sample's rows that the earlier sample lacks."""
        return min(1.0, self.added_row_count / self.row_count)

    def compute_p_value(self, turnover: float) -> float:
        """Return the probability of so small a difference if the share `turnover` of the rows had been replaced."""
        from scipy.special import chdtr, pdtr

        replaced_row_count = 2 * turnover * self.row_count
        # The estimate has two sources of noise: hash collisions, and the Poisson number of replaced rows.
        ratio = (self.differing_row_count + 1) / (replaced_row_count + abs(self.net_removed))
        collision_p_value = chdtr(self.degrees_of_freedom, self.degrees_of_freedom * ratio)
        return float(max(collision_p_value, pdtr(math.floor(2 * self.added_row_count), replaced_row_count)))
