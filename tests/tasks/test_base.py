"""The contract that every task and its outcome family must satisfy."""

from typing import get_args

import numpy as np
import pytest

from monitor.config import ModelConfig
from monitor.core.summary import ScoreCounts
from monitor.metrics import METRICS
from monitor.schemas.measurement import MetricOptions
from monitor.tasks import get_task
from monitor.tasks.settings import TASKS_WITH_CLASSES, UNSUPPORTED_SETTINGS, TaskName

TASK_NAMES = get_args(TaskName)


@pytest.fixture(params=TASK_NAMES)
def task(request):
    return get_task(request.param)


def compute_sample(task, outcomes, only=None):
    ones = np.ones(len(outcomes))
    scores, classes = np.linspace(0.1, 0.9, len(outcomes)), ("a", "b") if task.name in TASKS_WITH_CLASSES else ()
    counts = ScoreCounts(scores.round() if classes else scores, np.array(outcomes, dtype=float), ones, ones, ones)
    return task.compute_sample(counts, MetricOptions(task.name, classes=classes), only)


@pytest.mark.parametrize("name", TASK_NAMES)
def test_get_task_declared_name_has_that_name_and_valid_settings(name):
    assert get_task(name).name == name
    assert set(UNSUPPORTED_SETTINGS[name]) <= ModelConfig.model_fields.keys()


def test_metric_names_every_metric_belongs_to_a_task():
    for name in METRICS:
        assert any(name in get_task(task_name).metric_names for task_name in TASK_NAMES), name


def test_compute_sample_default_options_includes_the_baseline_metrics(task):
    sample = compute_sample(task, [0, 1, 0, 1, np.nan])
    assert (sample.rows, sample.labelled) == (5, 4)
    assert sample.deciles or sample.classes
    assert sample.get_value(task.baseline_limits.strength_metric) is not None
    assert sample.get_value(task.baseline_limits.fold_metric) is not None


def test_compute_sample_only_one_metric_omits_other_metrics_and_tables(task):
    name = task.baseline_limits.strength_metric
    sample = compute_sample(task, [0, 1, 0, 1], only=[name])
    assert (list(sample.metrics), sample.deciles, sample.curves) == ([name], (), None)


@pytest.mark.parametrize(("outcomes", "is_constant"), [([0, 0, 0], True), ([1, 1, np.nan], True), ([0, 1, 1], False)])
def test_describe_constant_outcome_any_sample_has_message_only_if_constant(task, outcomes, is_constant):
    assert bool(task.describe_constant_outcome(compute_sample(task, outcomes))) is is_constant


def test_fit_coefficients_noise_free_outcomes_recovers_the_coefficients(task):
    design, labelled = np.column_stack([np.ones(5), np.linspace(-1, 1, 5)]), np.full(5, 1e6)
    expected, offset = np.array([-0.5, 0.8]), np.linspace(0, 0.3, 5) ** 2
    predictor = design @ expected + offset
    mean = task.family.invert_link(predictor)
    coefficients, _ = task.family.fit_coefficients(design, labelled * mean, labelled, 1.0, offset)
    assert coefficients == pytest.approx(expected, abs=1e-6)
    assert task.family.apply_link(mean) == pytest.approx(predictor)
