"""A period's whole result: that of its own outcome, combined with those of its horizons, versions and windows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from monitor.checks.data_completeness import VOLUME_CHECK
from monitor.checks.drift_approval import APPROVAL_CHECK
from monitor.config import ModelConfig
from monitor.core.formatting import capitalize_first
from monitor.evaluation.assembly import evaluate_period
from monitor.evaluation.headline import format_alert_headline, qualify_headline
from monitor.evaluation.windows import build_windows
from monitor.schemas.measurement import BaselineProfile, Measurement, PooledMeasurement, Sketch
from monitor.schemas.report import TrendPoint
from monitor.schemas.result import SEVERITY, Action, Alert, Diagnosis, ResultDocument, format_horizon_key

# The checks that run only once in a period, by name or category.
_SKIPPED_FOR_HORIZONS = ("feed", "drift")
_SKIPPED_FOR_OTHER_VERSIONS = ("feed", VOLUME_CHECK, APPROVAL_CHECK)
# A part's advice replaces the result's own if it is earlier in this order.
_ACTIONS_BY_URGENCY: tuple[Action, ...] = ("fix the data feed", "retrain", "recalibrate", "move the cut-off")


@dataclass(frozen=True)
class PeriodEvaluator:
    """Evaluates one period of one model. `evaluate_period` describes most attributes.

    Attributes
    ----------
    windows_closed
        `window_closed` by horizon, where an empty name is the model's own outcome.
    """

    name: str
    period: str
    model: ModelConfig
    windows_closed: Mapping[str, bool | None] = field(default_factory=dict)
    is_period_open: bool = False
    earlier: Sequence[TrendPoint] = ()
    earlier_sketches: Mapping[str, Sketch] | None = None
    problems: Sequence[Alert] = ()

    def evaluate(
        self,
        measurement: Measurement,
        baselines: Mapping[str | None, BaselineProfile],
        pooled: PooledMeasurement | None = None,
    ) -> ResultDocument:
        """Return the period's result. `baselines` are by model version, which is None without `version_column`."""
        baseline = baselines[measurement.baseline_model_version]
        result = self._evaluate_version(measurement, baseline, skipped_checks=())
        for label, other in measurement.other_versions.items():
            evaluator = replace(self, problems=(), earlier_sketches=None)
            part = evaluator._evaluate_version(
                other, baselines[other.baseline_model_version], _SKIPPED_FOR_OTHER_VERSIONS
            )
            result = _merge_part(result, part, f"for model version {label}", subject=f"model version {label}")
            result = replace(result, other_versions=result.other_versions | {label: _trim_part(part)})
        if pooled is None:
            return result
        windows = build_windows(result, baseline, pooled.windows, self._list_version_points(measurement))
        return replace(result, windows=windows, grade_migration=pooled.migration)

    def _evaluate_version(
        self, measurement: Measurement, baseline: BaselineProfile, skipped_checks: Collection[str]
    ) -> ResultDocument:
        evaluator = replace(self, earlier=self._list_version_points(measurement))
        result = evaluator._evaluate_outcome("", measurement, baseline, skipped_checks)
        for name in filter(measurement.horizons.__contains__, self.model.horizons):
            skipped = (*skipped_checks, *_SKIPPED_FOR_HORIZONS)
            horizon_baseline = baseline.horizons[name]
            part = evaluator._select_horizon(name)._evaluate_outcome(
                name, measurement.horizons[name], horizon_baseline, skipped
            )
            qualifier = f"at the {name} horizon ({self.model.horizons[name].outcome_window})"
            result = _merge_part(result, part, qualifier, horizon=name)
            if result.status == "pending" and part.status == "green":
                result = replace(result, status="green", headline=qualify_headline(part.headline, qualifier))
                if result.diagnosis.action == "wait":
                    result = replace(result, diagnosis=_qualify_diagnosis(part.diagnosis, qualifier))
            result = replace(
                result,
                assessed=(*result.assessed, *(format_horizon_key(key, name) for key in part.assessed)),
                horizons=result.horizons | {name: _trim_part(part)},
            )
        return result

    def _evaluate_outcome(
        self, horizon: str, measurement: Measurement, baseline: BaselineProfile, skipped_checks: Collection[str]
    ) -> ResultDocument:
        return evaluate_period(
            self.name,
            self.period,
            measurement,
            baseline,
            self.model,
            window_closed=self.windows_closed.get(horizon),
            is_period_open=self.is_period_open,
            earlier=self.earlier,
            earlier_sketches=self.earlier_sketches,
            problems=self.problems,
            skipped_checks=skipped_checks,
        )

    def _select_horizon(self, name: str) -> "PeriodEvaluator":
        sketches = self.earlier_sketches and {
            period: sketch.horizons[name] for period, sketch in self.earlier_sketches.items() if name in sketch.horizons
        }
        earlier = [point.horizons[name] for point in self.earlier if name in point.horizons]
        return replace(self, model=self.model.select_horizon(name), earlier=earlier, earlier_sketches=sketches)

    def _list_version_points(self, measurement: Measurement) -> list[TrendPoint]:
        """Return the earlier periods, each with the figures of this model version where it was among the others."""
        label = measurement.model_version or ""
        return [
            replace(point.other_versions[label], rows=point.rows) if label in point.other_versions else point
            for point in self.earlier
        ]


def _merge_part(
    result: ResultDocument, part: ResultDocument, qualifier: str, subject: str | None = None, horizon: str | None = None
) -> ResultDocument:
    """Add the alerts, notes and advice of `part` that `result` lacks, each prefixed with `qualifier`."""

    def qualify_subject(own_subject: str | None) -> str | None:
        return ", ".join(filter(None, [subject, own_subject])) or None

    new_alerts = [
        replace(
            alert,
            message=f"{qualifier}, {alert.message}",
            subject=qualify_subject(alert.subject),
            horizon=horizon or alert.horizon,
        )
        for alert in part.alerts
        if alert not in result.alerts
    ]
    new_notes = (
        replace(note, message=f"{qualifier}, {note.message}", subject=qualify_subject(note.subject))
        for note in part.notes
        if note not in result.notes
    )
    result = replace(result, notes=(*result.notes, *new_notes))
    if not new_alerts and not (horizon and part.outcomes != "complete"):
        return result
    # Advice without an alert of its own is at most carried over, so at equal urgency it gives way to that of an alert.
    if (_rank_urgency(part.diagnosis), not new_alerts) < (_rank_urgency(result.diagnosis), not result.alerts):
        result = replace(result, diagnosis=_qualify_diagnosis(part.diagnosis, qualifier))
    alerts = tuple(sorted((*result.alerts, *new_alerts), key=lambda alert: alert.level != "red"))
    if alerts and SEVERITY[alerts[0].level] > SEVERITY[result.status]:
        result = replace(result, status=alerts[0].level, headline=format_alert_headline(alerts))
    return replace(result, alerts=alerts)


def _rank_urgency(diagnosis: Diagnosis) -> int:
    return (*_ACTIONS_BY_URGENCY, diagnosis.action).index(diagnosis.action)


def _qualify_diagnosis(diagnosis: Diagnosis, qualifier: str) -> Diagnosis:
    return replace(diagnosis, finding=diagnosis.finding and f"{capitalize_first(qualifier)}: {diagnosis.finding}")


def _trim_part(part: ResultDocument) -> ResultDocument:
    """Remove what the period's own result has too. Of the settings, those that describe the outcome remain."""
    settings = {key: value for key, value in part.settings.items() if key in ("outcome", "outcome_window")}
    return replace(part, drift=replace(part.drift, features={}), estimates={}, settings=settings)
