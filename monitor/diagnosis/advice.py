"""The diagnosis of a period. The first rule in `_RULES` that applies gives its recommendation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from monitor.checks.base import Category, Finding
from monitor.checks.calibration import CALIBRATION_CHECK
from monitor.checks.calibration_probability import PROBABILITY_CHECK
from monitor.checks.calibration_sampling import UNDERSAMPLING_CHECK
from monitor.checks.context import CheckContext
from monitor.checks.performance import INVERTED_RANKING, can_confirm_health
from monitor.core.formatting import format_approximate, format_decimal, format_number, format_percent
from monitor.diagnosis.attribution import ALL_FEATURES
from monitor.diagnosis.causes import SCORE_CAUSE_NAME, RankedCauses, compute_rescaled_rmse
from monitor.diagnosis.treatment import describe_treatment_signs
from monitor.schemas.report import TrendPoint
from monitor.schemas.result import Action, Cause, ChangeDecomposition, Diagnosis, Drift, MetricComparison

# With a larger minimum detectable change in Gini, a period cannot confirm that the ranking holds.
_MAX_CONFIRMING_DETECTABLE_CHANGE = 0.25
_CHECK_AND_RETRAIN = "Check that the outcome's definition is unchanged, then retrain on recent data."
_RETRAIN_NOT_RECALIBRATE = "Retrain on recent data: recalibrating would not restore the ranking."


class _Advice(NamedTuple):
    action: Action
    finding: str
    recommendation: str
    is_carried_over: bool = False  # from an earlier period


@dataclass(frozen=True)
class _Facts:
    """The input of a rule."""

    context: CheckContext
    alerts: Sequence[Finding]  # worst first
    changes: Mapping[str, MetricComparison]
    causes: RankedCauses
    decompositions: tuple[ChangeDecomposition, ...]

    def list_alerts(self, *categories: Category) -> list[Finding]:
        return [alert for alert in self.alerts if alert.check.category in categories]

    def find_alert(self, check_name: str) -> Finding | None:
        return next((alert for alert in self.alerts if alert.check.name == check_name), None)

    @property
    def degradation(self) -> Finding | None:
        """The worst alert on the performance of the whole period or of a subgroup."""
        return next(iter(self.list_alerts("performance", "subgroup")), None)

    @property
    def is_drift_harmless(self) -> bool:
        """Whether concept drift explains a degradation of which population shift explains under a quarter."""
        is_minor = all(3 * change.population > change.relationship for change in self.decompositions)
        return bool(self.causes.relationships and self.decompositions) and is_minor

    @property
    def last_assessed_period(self) -> TrendPoint | None:
        """The newest earlier period with a verdict against the same baseline."""
        return next((point for point in reversed(self.context.comparable_points) if point.has_verdict), None)

    @property
    def is_gini_lower(self) -> bool:
        """Whether Gini is materially lower. Unlike lift, it does not fall just because the event rate rises."""
        change = self.changes["gini"].change if "gini" in self.changes else None
        return change is not None and change <= -self.context.policy.get_material_degradation("gini")


def diagnose_period(
    context: CheckContext, alerts: Sequence[Finding], changes: Mapping[str, MetricComparison], drift: Drift
) -> Diagnosis:
    """Rank the likely causes of `alerts`, which come worst first, and recommend one action."""
    causes = RankedCauses.from_context(context, alerts, drift)
    facts = _Facts(context, alerts, changes, causes, _decompose_changes(context, changes))
    advice = next(filter(None, (rule(facts) for rule in _RULES)))
    advice = _add_treatment_warning(advice, facts)
    recommendation = advice.recommendation
    challenger = next((name for name, comparison in context.period.challengers.items() if comparison.is_better), None)
    if challenger and advice.action == "retrain" and not advice.is_carried_over:
        recommendation += f" The challenger {challenger} already ranks better."
    ranked = tuple(cause for cause in causes.ranked if not (cause.kind == "population" and facts.is_drift_harmless))
    column_causes = (cause for cause in ranked if cause.kind in ("feed", "relationship"))
    return Diagnosis(
        action=advice.action,
        finding=advice.finding,
        recommendation=recommendation,
        causes=ranked,
        features=tuple(cause for cause in column_causes if cause.name not in (ALL_FEATURES, SCORE_CAUSE_NAME)),
        segments=tuple(cause for cause in ranked if cause.kind == "segment"),
        splits=facts.decompositions,
    )


def _add_treatment_warning(advice: _Advice, facts: _Facts) -> _Advice:
    """Ask for `treated` first if a campaign may be the cause, since a model refitted to its effect would be wrong."""
    is_refit = advice.action in ("retrain", "recalibrate") and not advice.is_carried_over
    has_named_cause = any(cause.name != ALL_FEATURES for cause in facts.causes.relationships)
    if not (is_refit and (signs := describe_treatment_signs(facts.context, has_named_cause))):
        return advice
    otherwise = advice.recommendation[0].lower() + advice.recommendation[1:]
    recommendation = (
        "If a campaign treated the highest-risk customers, first set treated to the column that marks them, so that "
        f"the model is assessed on the others. If none did, {otherwise}"
    )
    return advice._replace(finding=f"{signs} {advice.finding}".strip(), recommendation=recommendation)


def _decompose_changes(
    context: CheckContext, changes: Mapping[str, MetricComparison]
) -> tuple[ChangeDecomposition, ...]:
    """Attribute the change in a metric's label-free estimate to population shift, and the rest to concept drift."""
    estimates, baseline_estimates = context.period.estimates, context.baseline.test.estimates
    decompositions = []
    for name, change in changes.items():
        if change.reading in ("noise", "amber", "red") and name in estimates and name in baseline_estimates:
            population = (estimates[name].value or 0.0) - (baseline_estimates[name].value or 0.0)
            total = (change.value or 0.0) - (change.baseline or 0.0)
            decompositions.append(ChangeDecomposition(name, population, total - population))
    return tuple(decompositions)


def _describe_causes(*causes: Cause | None) -> str:
    return " ".join(cause.sentence for cause in causes if cause)


# Rules for unreliable data


def _advise_on_invalid_data(facts: _Facts) -> _Advice | None:
    alerts = facts.list_alerts("data")
    is_severe = any(alert.level == "red" or alert.invalidates("performance") for alert in alerts)
    if not (is_severe or facts.context.has_rejected_file):
        return None
    specific = next(filter(None, (alert.format_message().recommendation for alert in alerts)), None)
    general = "Fix the data feed and send the period again, before judging the model."
    return _Advice("fix the data feed", "", specific or general)


def _advise_on_leakage(facts: _Facts) -> _Advice | None:
    if not facts.list_alerts("leakage"):
        return None
    finding = "Models do not improve this much by themselves. The outcome has probably leaked into the scores."
    return _Advice("fix the data feed", finding, "Check that the scores were made before the outcomes were known.")


def _advise_on_broken_feature(facts: _Facts) -> _Advice | None:
    if not facts.causes.feed:
        return None
    cause = facts.causes.feed[0]
    recommendation = f"Check the feed of {cause.name}. If it is wrong, fix it and score the period again."
    return _Advice("fix the data feed", f"The feed looks broken: {cause.evidence}.", recommendation)


def _advise_on_reversed_scores(facts: _Facts) -> _Advice | None:
    # A model version without its own baseline has no attribution, so its alert is the only evidence.
    is_reversed = facts.causes.is_score_reversed or not facts.context.period.has_own_baseline
    if not (is_reversed and any(alert.code == INVERTED_RANKING for alert in facts.alerts)):
        return None
    recommendation = "Check whether the score or the outcome's coding was reversed. If neither was, retrain."
    return _Advice("fix the data feed", _describe_causes(*facts.causes.relationships[:1]), recommendation)


# Rules for a significant degradation


def _advise_on_regression_level_shift(facts: _Facts) -> _Advice | None:
    causes, context = facts.causes, facts.context
    if not (context.task.family.is_continuous and facts.degradation and causes.level and causes.is_level_dominant):
        return None
    rmse = compute_rescaled_rmse(context)
    finding = (
        f"The level has moved: {causes.level.evidence}. Rescaling the predictions would bring RMSE from "
        f"{format_number(rmse.period, 3)} to about {format_approximate(rmse.rescaled)}; "
        f"it was {format_number(rmse.baseline, 3)} at the baseline."
    )
    if rmse.rescaled <= rmse.baseline * (1 + context.policy.get_material_degradation("rmse")):
        return _Advice("recalibrate", finding, "Rescale the predictions to recent outcomes.")
    return _Advice("recalibrate", finding, "Rescale the predictions to recent outcomes now, and retrain for the rest.")


def _advise_on_concept_drift(facts: _Facts) -> _Advice | None:
    causes = facts.causes
    if not (facts.degradation and causes.relationships):
        return None
    cause = causes.relationships[0]
    if causes.is_level_dominant:
        return _Advice("retrain", _describe_causes(causes.level, cause), _RETRAIN_NOT_RECALIBRATE)
    if cause.name == ALL_FEATURES:
        return _Advice("retrain", cause.sentence, _CHECK_AND_RETRAIN)
    preposition = "in" if cause.kind == "segment" else "about"
    recommendation = f"Ask what changed {preposition} {cause.name}, then retrain on recent data."
    return _Advice("retrain", cause.sentence, recommendation)


def _advise_on_harder_population(facts: _Facts) -> _Advice | None:
    is_mostly_population = all(change.population < change.relationship for change in facts.decompositions)
    if not (facts.degradation and facts.decompositions and is_mostly_population):
        return None
    explanation = "Most of the fall is due to population shift: these customers are harder to tell apart."
    recommendation = "Retrain with features that separate today's customers, or adopt a new baseline."
    return _Advice("retrain", f"{_describe_causes(facts.causes.population)} {explanation}".strip(), recommendation)


def _advise_on_level_shift_with_lower_gini(facts: _Facts) -> _Advice | None:
    if not (facts.degradation and facts.causes.level and facts.is_gini_lower):
        return None
    finding = f"{facts.causes.level.sentence} The ranking is weaker too, with no statistically significant cause."
    return _Advice("retrain", finding, _RETRAIN_NOT_RECALIBRATE)


def _advise_on_unexplained_degradation(facts: _Facts) -> _Advice | None:
    alert = facts.degradation
    if alert is None or (facts.causes.level and facts.context.task.has_events):
        return None
    finding = "No candidate cause is statistically significant."
    if alert.check.category == "subgroup":
        recommendation = "Look for a rule or campaign that acts on these customers. If there is none, retrain."
        return _Advice("retrain", finding, recommendation)
    previous = facts.last_assessed_period
    is_confirmed = previous and any(change.reading in ("amber", "red") for change in previous.changes.values())
    if alert.level == "red" or is_confirmed:
        return _Advice("retrain", finding, _CHECK_AND_RETRAIN)
    return _Advice("wait", finding, "No action yet. Retrain if the next period confirms the fall.")


# Rules for a ranking that is not known to have degraded


def _advise_on_level_shift(facts: _Facts) -> _Advice | None:
    causes, previous = facts.causes, facts.last_assessed_period
    if not (facts.find_alert(CALIBRATION_CHECK) or (causes.level and facts.degradation)):
        return None
    doubt = _describe_ranking_doubt(facts)
    ranking = doubt or _describe_stable_ranking(facts.changes.get("gini"))
    finding = f"{_describe_causes(causes.level, *causes.relationships[:1])} {ranking}".strip()
    event_rate = facts.changes.get("event_rate")
    if facts.degradation and not doubt and event_rate and (event_rate.change or 0.0) > 0:
        finding += " A higher event rate lowers lift by arithmetic alone, which only a new baseline will clear."
    if doubt and previous and previous.action == "retrain":
        return _Advice("retrain", finding, "Retrain on recent data: the ranking shows no sign of recovery.")
    if doubt:
        next_step = "Retrain if the ranking stays this weak."
    elif causes.relationships:
        next_step = "Retraining could gain more, but is not urgent."
    else:
        next_step = "There is no evidence for retraining."
    return _Advice("recalibrate", finding, f"Recalibrate the scores on recent outcomes. {next_step}")


def _describe_ranking_doubt(facts: _Facts) -> str | None:
    auc = facts.context.period.sample.metrics.get("auc")
    if auc and auc.low is not None and auc.low <= 0.5:
        return f"The confidence interval of AUC ({format_decimal(auc.value, 2)}) does not exclude a random ranking."
    if facts.is_gini_lower:
        return "The ranking looks weaker too, but the change is not statistically significant."
    return None


def _describe_stable_ranking(gini: MetricComparison | None) -> str:
    if gini and gini.detectable is not None and gini.detectable > _MAX_CONFIRMING_DETECTABLE_CHANGE:
        detectable = format_percent(gini.detectable, 0)
        return f"The ranking looks no weaker, though the minimum detectable change in Gini is {detectable}."
    return "The ranking holds."


def _advise_on_understated_probability(facts: _Facts) -> _Advice | None:
    if not facts.find_alert(PROBABILITY_CHECK):
        return None
    ranking = _describe_ranking_doubt(facts) or _describe_stable_ranking(facts.changes.get("gini"))
    finding = f"There are more events than the probability predicts. {ranking}"
    return _Advice("recalibrate", finding, "Recalibrate the probability on recent outcomes.")


def _carry_over_advice(facts: _Facts) -> _Advice | None:
    """Repeat the last advice to retrain or recalibrate, until a period has a verdict of its own."""
    previous = facts.last_assessed_period
    has_verdict = facts.context.outcomes == "complete" and facts.context.evidence == "usable"
    if has_verdict or previous is None or previous.action not in ("retrain", "recalibrate"):
        return None
    finding = previous.finding and f"As of {previous.period}, the newest period with outcomes: {previous.finding}"
    return _Advice(previous.action, finding, previous.recommendation, is_carried_over=True)


def _advise_on_undersampling(facts: _Facts) -> _Advice | None:
    if (alert := facts.find_alert(UNDERSAMPLING_CHECK)) is None:
        return None
    finding = "Both the event rate and the scores differ from the test sample's as they do after undersampling."
    return _Advice("fix the data feed", finding, alert.format_message().recommendation)


def _advise_on_minor_data_fault(facts: _Facts) -> _Advice | None:
    if not (facts.causes.minor_feed or facts.list_alerts("data")):
        return None
    finding = _describe_causes(*facts.causes.minor_feed[:1])
    return _Advice("fix the data feed", finding, "Check the data feed, and send the period again if it was wrong.")


def _advise_on_campaign_size(facts: _Facts) -> _Advice | None:
    population = facts.causes.population
    flagged, baseline_flagged = facts.context.period.flagged, facts.context.baseline.test.flagged
    if not (population and facts.list_alerts("drift") and facts.context.has_flagged_share_moved):
        return None
    finding = (
        f"{population.sentence} The cut-off now flags {format_percent(flagged)} of customers, "
        f"against {format_percent(baseline_flagged)} at the baseline."
    )
    return _Advice("move the cut-off", finding, "Move the cut-off if the campaign's size has to stay the same.")


def _advise_on_missing_control_group(facts: _Facts) -> _Advice | None:
    if not facts.context.lacks_control_group:
        return None
    finding = "There is no control group: customers with these scores were all treated."
    return _Advice("wait", finding, "Hold out a random part of the next campaign, so that the model can be judged.")


def _advise_on_insufficient_data(facts: _Facts) -> _Advice | None:
    if facts.context.evidence != "insufficient":
        return None
    recommendation = "Wait for a period with more rows. If these rows belong to another period, correct their dates."
    return _Advice("wait", "This period has too few rows to show whether the model still works.", recommendation)


def _advise_on_pending_outcomes(facts: _Facts) -> _Advice | None:
    if facts.context.can_assess_performance:
        return None
    recommendation = "Wait for the outcomes: only they can show whether the model still works."
    return _Advice("wait", _describe_causes(facts.causes.population), recommendation)


def _advise_on_early_warning(facts: _Facts) -> _Advice | None:
    causes = facts.causes
    if not (causes.relationships or causes.level):
        return None
    return _Advice("wait", f"An early sign: {causes.ranked[0].evidence}.", "No action yet. Watch the next period.")


def _advise_on_insignificant_degradation(facts: _Facts) -> _Advice | None:
    if all(change.reading != "noise" for change in facts.changes.values()):
        return None
    finding = "Performance looks lower, but the change is not statistically significant."
    return _Advice("wait", finding, "No action yet. A real decline will show over the next periods.")


def _advise_on_inconclusive_period(facts: _Facts) -> _Advice | None:
    if can_confirm_health(facts.context):
        return None
    finding = "This period has too few outcomes to show whether the model still works."
    return _Advice("wait", finding, "No action yet. Longer periods would give each one more outcomes.")


def _advise_no_action(facts: _Facts) -> _Advice:
    population = facts.causes.population
    finding = f"{population.sentence} There is no sign that this harms the model." if population else ""
    return _Advice("no action", finding, "No action is needed.")


_RULES: tuple[Callable[[_Facts], _Advice | None], ...] = (
    _advise_on_invalid_data,
    _advise_on_leakage,
    _advise_on_broken_feature,
    _advise_on_reversed_scores,
    _advise_on_regression_level_shift,
    _advise_on_concept_drift,
    _advise_on_harder_population,
    _advise_on_level_shift_with_lower_gini,
    _advise_on_unexplained_degradation,
    _advise_on_level_shift,
    _advise_on_understated_probability,
    _carry_over_advice,
    _advise_on_undersampling,
    _advise_on_minor_data_fault,
    _advise_on_campaign_size,
    _advise_on_missing_control_group,
    _advise_on_insufficient_data,
    _advise_on_pending_outcomes,
    _advise_on_early_warning,
    _advise_on_insignificant_degradation,
    _advise_on_inconclusive_period,
    _advise_no_action,
)
