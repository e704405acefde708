"""Recognition of a test sample whose majority class was undersampled, and its correction by a constant weight."""

import math
from dataclasses import replace

import numpy as np

from monitor.checks.base import FAMILY_ALPHA
from monitor.checks.calibration import CALIBRATION_CHECK
from monitor.checks.calibration_sampling import UNDERSAMPLING_CHECK
from monitor.checks.context import CheckContext
from monitor.checks.runner import run_checks
from monitor.core.periods import PERIODS_PER_YEAR
from monitor.metrics.calibration_curve import CalibrationCurve, CalibrationFit
from monitor.metrics.drift import compute_bin_shares
from monitor.metrics.estimates import shift_estimates
from monitor.metrics.fitting import to_log_odds, to_probability
from monitor.metrics.reweighting import Reweighting
from monitor.metrics.uncertainty import compute_critical_z
from monitor.schemas.measurement import Histogram, Measurement
from monitor.schemas.result import CalibrationShift, SamplingCorrection

# The smallest difference in log-odds from the baseline that is attributed to sampling.
_MIN_OFFSET = math.log(1.5)
# Undersampling is recognised in one of a baseline's first assessed periods, or never.
_MAX_RECOGNITION_PERIODS = 3
# If the scores are in truth distributed as at the baseline, a period reaches this with a probability of at most 0.7%.
_MIN_LOG_LIKELIHOOD_RATIO = 3.0
# The weight is final once its relative error is a quarter of the default `calibration` threshold.
_TARGET_ERROR = 0.05


def run_corrected_checks(context: CheckContext) -> CheckContext:
    """Run the checks, against the reweighted test sample if this or an earlier period shows it to be undersampled."""
    if not context.policy[UNDERSAMPLING_CHECK].enabled:
        return run_checks(context)
    known = context.comparable_points[-1].sampling if context.comparable_points else None
    checked = run_checks(_apply_correction(context, known) if known else context)
    if checked.evidence != "usable" or checked.calibration_shift is None:
        return checked
    shift = checked.calibration_shift
    correction = _refine_correction(checked, shift, known) if known else _recognise_undersampling(checked, shift)
    return run_checks(_apply_correction(context, correction)) if correction else checked


def _recognise_undersampling(context: CheckContext, shift: CalibrationShift) -> SamplingCorrection | None:
    """Return the correction if the classes were never as balanced as at the baseline, and the scores agree."""
    earlier, offset = context.assessed_points, _compute_offset(context, shift)
    is_material = abs(offset) >= max(_MIN_OFFSET, compute_critical_z(FAMILY_ALPHA) * shift.level_error)
    # The periods of a format 1 store have no calibration shift, and were never tested.
    if not is_material or sum(point.calibration_shift is not None for point in earlier) >= _MAX_RECOGNITION_PERIODS:
        return None
    score = context.baseline.test.score
    event_rates = [sum(score.observed) / sum(score.labelled), *(point.metrics["event_rate"].value for point in earlier)]
    log_odds, *earlier_log_odds = to_log_odds(np.array(event_rates, dtype=float))
    if abs(log_odds + offset) <= abs(log_odds) or any((each - log_odds) / offset < 1 / 2 for each in earlier_log_odds):
        return None
    weight, error = math.exp(-offset), shift.level_error
    if not _do_scores_match(
        context, Reweighting(weight, error, context.baseline.spec.options).reweight_histogram(score)
    ):
        return None
    return SamplingCorrection(weight, error, context.period_name, period_count=1, information=error**-2)


def _do_scores_match(context: CheckContext, reweighted: Histogram) -> bool:
    """Test whether the period's mean risk is that of the `reweighted` baseline rather than of the baseline itself.

    This tells sampling from a real change of the event rate, which leaves the scores as they were.
    """
    baseline, period = context.baseline.test.score, context.period.score
    risk = to_probability(CalibrationCurve(baseline, context.task.family).expected_log_odds)
    original, corrected, actual = (float(compute_bin_shares(each) @ risk) for each in (baseline, reweighted, period))
    variance = sum(
        float(compute_bin_shares(histogram) @ (risk - mean) ** 2) / histogram.effective_rows
        for histogram, mean in ((baseline, original), (period, actual))
    )
    is_likelier = (actual - original) ** 2 - (actual - corrected) ** 2 > 2 * _MIN_LOG_LIKELIHOOD_RATIO * variance
    return is_likelier and abs(actual - corrected) < abs(original - corrected)


def _refine_correction(
    context: CheckContext, shift: CalibrationShift, known: SamplingCorrection
) -> SamplingCorrection | None:
    """Pool the period into the weight; None if the weight is final or the period has a calibration alert."""
    is_final = known.error <= _TARGET_ERROR or known.period_count >= PERIODS_PER_YEAR[context.frequency]
    if is_final or any(alert.check.name == CALIBRATION_CHECK for alert in context.alerts):
        return None
    information, period_count = known.information + shift.level_error**-2, known.period_count + 1
    log_change = -_compute_offset(context, shift) * (1 - known.information / information)
    return replace(
        known,
        non_event_weight=known.non_event_weight * math.exp(log_change),
        error=math.sqrt(min(context.design_effects.periods, period_count) / information),
        period_count=period_count,
        information=information,
    )


def _compute_offset(context: CheckContext, shift: CalibrationShift) -> float:
    """Return the period's log-odds less the test sample's, at the same scores."""
    return shift.level - CalibrationCurve(context.baseline.test.score, context.task.family).fit_intercept().intercept


def _apply_correction(context: CheckContext, correction: SamplingCorrection) -> CheckContext:
    """Reweight the test sample, and move what the period expects of its scores by the same log-odds."""
    options, test, period = context.baseline.spec.options, context.baseline.test, context.period
    offset = -math.log(correction.non_event_weight)

    def shift_histogram(histogram: Histogram) -> Histogram:
        return CalibrationCurve(histogram, context.task.family).apply_fit(CalibrationFit(offset)).histogram

    def shift_measurement(measurement: Measurement) -> Measurement:
        shift = CalibrationShift(offset, correction.error, 0.0, None)
        return replace(measurement, estimates=shift_estimates(measurement, test.score, shift, options))

    reweighted = Reweighting(correction.non_event_weight, correction.error, options).apply(shift_measurement(test))
    segments = {
        column: {value: replace(segment, score=shift_histogram(segment.score)) for value, segment in values.items()}
        for column, values in period.segments.items()
    }
    return replace(
        context,
        period=replace(shift_measurement(period), score=shift_histogram(period.score), segments=segments),
        baseline=replace(context.baseline, test=reweighted),
        sampling=correction,
    )
