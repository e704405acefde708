import pytest

from monitor.config import read_config
from monitor.errors import ConfigError

DEFAULTS = """
[defaults]
score = "points"
outcome = "bad"
id = "customer_id"
test = "{model}/test.csv"
periods = ["{model}/*.csv"]
cutoff = "ks"
checks.ks = { amber = "15%", floor = 0.25 }
horizons.early = { outcome = "dpd30", outcome_window = "3 months", outcomes = "{model}/early" }
"""


@pytest.fixture
def read_models(tmp_path):
    def write_and_read(text):
        (tmp_path / "monitor.toml").write_text(text, encoding="utf-8")
        return read_config(tmp_path / "monitor.toml").models

    return write_and_read


def test_defaults_complete_each_model_and_its_own_settings_win(read_models):
    cards, loans = read_models(f"{DEFAULTS}[models.cards]\n[models.loans]\nid = 'loan'\nchecks.ks.floor = 0.3").values()
    assert (cards.id, cards.test, cards.periods) == ("customer_id", ("cards/test.csv",), ("cards/*.csv",))
    assert loans.horizons["early"].outcomes == ("loans/early",)
    assert (loans.id, loans.checks["ks"].amber, loans.checks["ks"].floor) == ("loan", 0.15, 0.3)


def test_defaults_that_the_task_rejects_or_the_model_empties_do_not_apply(read_models):
    (model,) = read_models(f"{DEFAULTS}[models.amount]\ntask = 'Regression'\nhorizons = ''\nid = ''").values()
    assert (model.cutoff, model.horizons, model.id) == (None, {}, None)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("segmnets = 'plan'", "defaults.segmnets: unknown key. Did you mean 'segments'?"),
        ("depth = 20", "defaults.depth: must be"),
    ],
)
def test_defaults_invalid_setting_is_reported_once_where_it_is_written(read_models, line, expected):
    with pytest.raises(ConfigError) as error:
        read_models(f"{DEFAULTS}{line}\n[models.cards]\n[models.loans]")
    (message,) = str(error.value).splitlines()
    assert expected in message


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("windows = 'fortnight'", 'windows.0: must be a duration such as "3 months"'),
        ("windows = 'month'", "each must span 2 to 400 months; got 'month'"),
        ("horizons.late = { outcome = 'BAD', outcome_window = '2 years' }", "an outcome column of its own"),
        ("horizons.late = { outcome = 'worse' }", "horizons.late.outcome_window: this key is required"),
        ("score = { a = 'p_a', b = 'p_b' }", 'needs task = "multiclass"'),
        ("task = 'multiclass'\nscore = { a = 'p', b = 'P' }", "each class must have a column of its own"),
        ("task = 'multiclass'\ngrade = 'rating'", 'grade does not apply where task = "multiclass"'),
    ],
)
def test_setting_that_cannot_work_is_an_error_that_names_it(read_models, line, expected):
    with pytest.raises(ConfigError, match=expected):
        read_models(f"{DEFAULTS}[models.cards]\n{line}")
