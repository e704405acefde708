"""Comparison of two samples by the checks of a scheduled run, without a config file or a store."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from monitor.api.evaluation import Evaluation
from monitor.api.verdict import Verdict
from monitor.checks.policy import Policy
from monitor.config import build_standalone_config
from monitor.config.dependencies import OPERATIONAL
from monitor.core.summary import Summary
from monitor.errors import UsageError
from monitor.evaluation.assembly import evaluate_period
from monitor.evaluation.baseline_spec import fit_score_spec
from monitor.evaluation.measurement import measure_summary
from monitor.schemas.measurement import BaselineProfile, Measurement
from monitor.schemas.result import ResultDocument


def compare(
    baseline: Any,
    period: Any,
    *,
    checks: Mapping[str, Any] | None = None,
    model_name: str = "model",
    period_name: str = "current",
    **settings: Any,
) -> Verdict:
    """Compare a period with a baseline, as `Monitor.run` does for a model's first period. No data is written to disk.

    Parameters
    ----------
    baseline : pandas, Polars or Arrow table, or Evaluation
        The test sample, with scores, outcomes and any features. The settings of an Evaluation apply to both samples.
    period : pandas, Polars or Arrow table, or Evaluation
        The sample to check, which may lack outcomes. It is an Evaluation only if `baseline` is one.
    checks : mapping, optional
        Overrides by check name, like the `checks` table of the config: ``{"ks": {"floor": 0.25}}``.
    model_name, period_name : str, optional
        The names in the report's title.
    **settings
        For tables only: the model settings, as in the config. `score` and `outcome` are required. `train` and
        `validation` take tables. The other sources, the schedule, the deadlines and `engine` do not apply.

    Returns
    -------
    Verdict
        The status, alerts, tables, charts and report.

    Raises
    ------
    MonitorError
        If an argument or a value in a table is invalid, or `baseline` lacks events or non-events.

    Examples
    --------
    >>> import pandas as pd
    >>> import monitor
    >>> test = pd.DataFrame({"score": [0.1, 0.2, 0.3, 0.4, 0.5, 0.6] * 200, "churn": [0, 0, 0, 1, 0, 1] * 200})
    >>> march = test.assign(churn=[0, 1, 0, 0, 1, 0] * 200)
    >>> monitor.compare(test, march, score="score", outcome="churn").status
    'red'
    """
    for argument, name in (("model_name", model_name), ("period_name", period_name)):
        if not isinstance(name, str) or not name.strip():
            raise UsageError(f"{argument} must be a non-empty string; got {name!r}.")
    if isinstance(baseline, Evaluation) != isinstance(period, Evaluation):
        raise UsageError(
            "baseline and period must both be tables or both be results of evaluate; "
            f"got {type(baseline).__name__} and {type(period).__name__}."
        )
    if not isinstance(baseline, Evaluation):
        return Verdict(_compare_frames(baseline, period, {**settings, "checks": checks}, model_name, period_name))
    if settings:
        raise UsageError(
            f"{next(iter(settings))} applies only if baseline and period are tables; got results of evaluate, "
            "which keep the settings that they were evaluated with."
        )
    return Verdict(_compare_evaluations(baseline, period, checks, model_name, period_name))


def _compare_frames(
    baseline: Any, period: Any, settings: dict[str, Any], model_name: str, period_name: str
) -> ResultDocument:
    from monitor.api.frame_comparison import create_frame_sources, evaluate_frames

    sources = create_frame_sources(baseline, period, settings.pop("train", None), settings.pop("validation", None))
    if missing_keys := [key for key in ("score", "outcome") if settings.get(key) is None]:
        raise UsageError(
            f"{missing_keys[0]} is required to compare tables. Name the columns, "
            'as in compare(baseline, period, score="score", outcome="churn").'
        )
    if run_keys := [key for key in settings if key in (*OPERATIONAL, "engine", "windows")]:
        raise UsageError(f"{run_keys[0]} applies only to Monitor.run. compare reads every column from its tables.")
    # A list of columns is often a pandas Index, and a label or a cut-off a numpy scalar.
    settings = {key: value.tolist() if hasattr(value, "tolist") else value for key, value in settings.items()}
    model = build_standalone_config(settings, "compare")
    Policy.from_model(model)  # rejects invalid checks before any row is read
    return evaluate_frames(model_name, period_name, model, sources)


def _compare_evaluations(
    baseline: Evaluation, period: Evaluation, checks: Mapping[str, Any] | None, model_name: str, period_name: str
) -> ResultDocument:
    _validate_samples(baseline, period)
    model = build_standalone_config({**baseline.model.get_result_settings(), "checks": checks}, "compare")
    spec = fit_score_spec(baseline.counts, model, baseline.labels)

    def measure_evaluation(evaluation: Evaluation) -> Measurement:
        measurement = measure_summary(Summary(evaluation.counts), spec, evaluation.account)
        return replace(measurement, sample=evaluation.sample) if evaluation.labels else measurement

    profile = BaselineProfile(spec, measure_evaluation(baseline))
    return evaluate_period(model_name, period_name, measure_evaluation(period), profile, model)


def _validate_samples(baseline: Evaluation, period: Evaluation) -> None:
    for key in ("task", "higher_is"):
        baseline_value, period_value = getattr(baseline.model, key), getattr(period.model, key)
        if baseline_value != period_value:
            raise UsageError(
                f"baseline and period must have the same {key}; got {baseline_value!r} and {period_value!r}."
            )
    if baseline.labels != period.labels:
        raise UsageError(
            f"baseline and period must have the same classes; got {baseline.labels} and {period.labels}. "
            "Pass the same classes= to evaluate."
        )
    if not baseline.labelled:
        raise UsageError(f"baseline must have known outcomes; got none in {baseline.rows:,} rows.")
    if baseline.events in (0, baseline.labelled):
        raise UsageError(
            "baseline must have both events and non-events; "
            f"got {baseline.events:,} events in {baseline.labelled:,} labelled rows."
        )
