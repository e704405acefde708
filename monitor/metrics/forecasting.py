"""The forecast of a quantity that is measured with noise and may wander from period to period."""

import itertools
import statistics
from collections.abc import Sequence
from typing import NamedTuple


class Observation(NamedTuple):
    time: int  # in periods
    value: float
    variance: float


def forecast_level(observations: Sequence[Observation], time: int) -> Observation:
    """Predict the true value at `time` with the Kalman filter of a random walk that is observed with noise.

    The variance of a step is the mean squared difference of consecutive observations, less what their noise
    explains. If that is 0, the forecast is their weighted mean. The larger it is, the more the newest one counts.

    Parameters
    ----------
    observations : sequence of Observation
        At least two, in order of time, with positive variances.
    time : int

    References
    ----------
    Durbin, J. and Koopman, S. J. (2012). Time Series Analysis by State Space Methods, 2nd edition, chapter 2.
    """
    pairs = list(itertools.pairwise(observations))
    noise = [first.variance + second.variance for first, second in pairs]
    excess = [
        (second.value - first.value) ** 2 - variance for (first, second), variance in zip(pairs, noise, strict=True)
    ]
    gaps = [second.time - first.time for first, second in pairs]
    step_variance = max(0.0, statistics.fmean(excess) / statistics.fmean(gaps))
    _, level, variance = observations[0]
    for observation, gap in zip(observations[1:], gaps, strict=True):
        variance += gap * step_variance
        gain = variance / (variance + observation.variance)
        level, variance = level + gain * (observation.value - level), (1 - gain) * variance
    return Observation(time, level, variance + (time - observations[-1].time) * step_variance)
