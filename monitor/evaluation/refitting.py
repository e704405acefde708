"""The refit of a period's label-free estimates on the outcomes of the periods before it."""

import math

from monitor.checks.context import CheckContext
from monitor.metrics.calibration_curve import CalibrationCurve
from monitor.metrics.estimates import shift_estimates
from monitor.metrics.forecasting import Observation, forecast_level
from monitor.schemas.result import CalibrationShift
from monitor.schemas.sample import MetricEstimate

_MAX_REFIT_PERIODS = 12


def refit_estimates(context: CheckContext) -> dict[str, MetricEstimate]:
    """Return the period's estimates under the calibration that the newest assessed periods predict for it."""
    period, baseline = context.period, context.baseline
    times = {point.period: time for time, point in enumerate(context.comparable_points)}
    shifts = {
        times[point.period]: point.calibration_shift
        for point in context.assessed_points[-_MAX_REFIT_PERIODS:]
        if point.calibration_shift
    }
    if not (shifts and period.estimates):
        return period.estimates
    noise = CalibrationCurve(baseline.test.score, context.task.family).measure_shift()
    level, level_error = _forecast_coefficient(
        [Observation(time, shift.level, shift.level_error**2) for time, shift in shifts.items()],
        noise.level_error,
        len(times),
    )
    slope, slope_error = _forecast_coefficient(
        [Observation(time, shift.slope, shift.slope_error**2) for time, shift in shifts.items() if shift.slope_error],
        noise.slope_error,
        len(times),
    )
    forecast = CalibrationShift(level, level_error, slope, slope_error)
    return shift_estimates(period, baseline.test.score, forecast, baseline.spec.options)


def _forecast_coefficient(
    observations: list[Observation], baseline_error: float | None, time: int
) -> tuple[float, float]:
    """Return the forecast, and its standard error beyond `baseline_error`, which the estimates already include.

    The baseline counts as an observation of 0 in the period before the first.
    """
    if not (observations and baseline_error):
        return 0.0, 0.0
    forecast = forecast_level([Observation(observations[0].time - 1, 0.0, baseline_error**2), *observations], time)
    return forecast.value, math.sqrt(max(0.0, forecast.variance - baseline_error**2))
