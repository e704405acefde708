"""The fingerprints equal those that release 0.1.0 stored, whatever the classes and their fields are called."""

import hashlib
import json

from monitor.config import ModelConfig
from monitor.core.bins import MonitoredColumn
from monitor.schemas.measurement import ColumnSchema
from monitor.store import fingerprints

# In the order in which release 0.1.0 serialized them.
SETTINGS = {
    "score": "p",
    "outcome": "y",
    "id": "id",
    "period_column": "day",
    "weight": "w",
    "treated": "t",
    "fold": "f",
    "features": ["a"],
    "segments": ["s"],
    "challengers": ["c"],
    "frequency": "week",
    "event": "bad",
    "non_event": ["good"],
    "higher_is": "non-event",
    "outcomes_list": "events",
    "date_order": "day-first",
    "decimal": ",",
    "sheet": "Scores",
    "cutoff": "ks",
    "beta": 2.0,
    "depth": 0.2,
    "predictors": 3,
    "bins": {"a": {"edges": [1.0], "special": [-1.0]}},
    "engine": "spark",
}
MODEL = ModelConfig(test="test.csv", periods="*.csv", **SETTINGS)
SCHEMA = ColumnSchema((MonitoredColumn("a", "number"),), ("good",), True)
SERIALIZED_SCHEMA = {"features": [{"name": "a", "kind": "number"}], "non_events": ["good"], "is_weighted": True}
MEASURING = {"higher_is", "cutoff", "beta", "depth", "predictors", "bins"}


def hash_json(*values):
    return hashlib.sha256(json.dumps(values, separators=(",", ":")).encode()).hexdigest()[:32]


def select_settings(excluded):
    return {key: value for key, value in SETTINGS.items() if key not in excluded}


def test_parse_config_hash_with_every_setting_equals_format_1():
    baseline_only, scores_only = {"fold", "features"}, {"score", "weight", "treated", "segments", "challengers"}
    expected = {
        "test": hash_json(select_settings(MEASURING | {"frequency", "outcomes_list", "date_order"})),
        "periods": hash_json(select_settings(MEASURING | baseline_only), SERIALIZED_SCHEMA, "UTC"),
        "outcomes": hash_json(select_settings(MEASURING | baseline_only | scores_only), ["good"], "UTC"),
    }
    assert {role: fingerprints.compute_parse_config_hash(MODEL, role, SCHEMA, "UTC") for role in expected} == expected


def test_result_key_of_a_daily_period_depends_on_the_day_a_year_earlier():
    digests = [hash_json(day) for day in range(365)]
    assert fingerprints.compute_result_key({}, digests) != fingerprints.compute_result_key(
        {}, ["changed", *digests[1:]]
    )


def test_profile_key_with_every_setting_equals_format_1():
    expected = hash_json("churn", 2, SERIALIZED_SCHEMA, [["test", "d"]], select_settings(SETTINGS.keys() - MEASURING))
    assert fingerprints.compute_profile_key("churn", MODEL, 2, SCHEMA, [("test", "d")]) == expected
