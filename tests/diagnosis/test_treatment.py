"""Advice to retrain names `treated` first where a campaign may be the cause."""

from dataclasses import replace

import numpy as np
import pytest

import monitor
from benchmarks.alert_quality import REFERENCE, Simulation
from monitor.config import CampaignConfig
from tests.support import make_customers

CAMPAIGN = CampaignConfig(value=600, offer_cost=25, contact_cost=1, acceptance=0.3)


def diagnose_sample(population, prevented_share=0.0, **settings):
    simulation = Simulation.from_population(replace(population, decay=1.0), np.random.default_rng(0))
    simulation = replace(simulation, model=simulation.model.model_copy(update=settings))
    sample = simulation.draw_period(population, 50_000)
    sample, _, _ = sample.simulate_campaign(simulation.generator, holdout=0, saved=prevented_share)
    return simulation.evaluate_sample(sample).diagnosis


def test_diagnosis_shortfall_confined_to_the_top_names_treated_before_the_retrain():
    diagnosis = diagnose_sample(REFERENCE, prevented_share=0.5)
    assert diagnosis.finding.startswith("The shortfall of events is confined to the highest-risk 10% of customers")
    assert 0 < diagnosis.recommendation.index("set treated") < diagnosis.recommendation.index("retrain")


@pytest.mark.parametrize(
    ("settings", "is_named"),
    [({}, False), ({"campaign": CAMPAIGN}, True), ({"campaign": CAMPAIGN, "treated": "contacted"}, False)],
)
def test_diagnosis_uniform_decay_names_treated_only_for_an_unmarked_campaign(settings, is_named):
    diagnosis = diagnose_sample(REFERENCE.apply_decay(0.3), **settings)
    assert (diagnosis.action, "set treated" in diagnosis.recommendation) == ("retrain", is_named)


def test_diagnosis_named_feature_outranks_a_campaign_in_the_config():
    baseline, period = make_customers(10_000, seed=1), make_customers(10_000, seed=2, signal=0.3)
    settings = {"score": "score", "outcome": "churn", "id": "id", "campaign": CAMPAIGN.model_dump()}
    assert monitor.compare(baseline, period, **settings).result.diagnosis.recommendation.startswith("Ask what changed")


def test_diagnosis_healthy_period_with_a_campaign_does_not_name_treated():
    assert "treated" not in diagnose_sample(REFERENCE, campaign=CAMPAIGN).recommendation
