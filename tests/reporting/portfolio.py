"""A red model with awkward names, and a healthy scorecard, regression and multiclass model. They show every section."""

import numpy as np

from tests.support import Project, make_customers

MARKUP = "<img src=x onerror=alert(1)>$10k_$20k{{7*7}}"
LONG_CATEGORIES = [f"Fibre broadband with television and mobile, {months} months" for months in (12, 24)]
GRADES = ["AAA", "AA", "A", "BBB", "BB", "B"]
SCORECARD = "cards & loans (v2)"


def _make_table(seed, **options):
    table, generator = make_customers(6000, seed, **options), np.random.default_rng(seed)
    table = table.assign(
        v2=table["tenure"],
        product=generator.choice(LONG_CATEGORIES, len(table)),
        grade=generator.choice(GRADES, len(table), p=[0.05, 0.1, 0.2, 0.35, 0.22, 0.08]),
        points=(600 - 40 * np.log(table["score"] / (1 - table["score"]))).round(),
        early=table["churn"] * generator.binomial(1, 0.6, len(table)),
        approved=table["score"] < 0.6,
        version=np.where((seed == 1) | (table["id"] % 2 == 0), "v1", MARKUP),
        offered=(table["score"] > 0.2) & (generator.random(len(table)) < 0.5),
        **{f"p_{index}": share for index, share in enumerate((1 - table["score"], table["score"]))},
        taken=np.where(table["churn"], MARKUP, LONG_CATEGORIES[0]),
        forecast=(1_000_000 + 200_000 * table["usage"]).round(),
        spend=(1_000_000 + 200_000 * table["usage"] + 50_000 * table["tenure"]).round(),
    )
    return table.rename(columns={"usage": MARKUP}).replace({"plan": {"plus": MARKUP}})


def write_portfolio(directory):
    """January is healthy, February is broken, and March has no outcomes."""
    project = Project(directory)
    project.write_file("test.parquet", _make_table(1))
    for name in ("periods", "healthy"):
        project.write_file(f"{name}/2026-01.parquet", _make_table(2))
        project.write_file(f"{name}/2026-03.parquet", _make_table(4).drop(columns=["churn", "taken"]))
    project.write_file("periods/2026-02.parquet", _make_table(3, signal=0))
    common = {"test": "test.parquet", "overdue_after": "never", "outcomes_overdue_after": "never"}
    project.configure_model(
        **common,
        features=["tenure", MARKUP, "plan", "product", "grade"],
        segments=["plan", "grade"],
        cutoff="ks",
        challengers=["v2"],
        campaign={"value": 2000, "offer_cost": 10, "contact_cost": 1, "acceptance": 0.3},
        owner=MARKUP,
        description=MARKUP,
        event_name="churned",
        currency="EUR",
    )
    common |= {"features": ["tenure"], "periods": "healthy/*"}
    project.configure_model(
        SCORECARD,
        **common,
        score="points",
        outcome="churn",
        higher_is="non-event",
        id="id",
        probability="score",
        grade="grade",
        eligible="approved",
        version_column="version",
        treated="offered",
        windows=["quarter"],
        horizons={"early": {"outcome": "early", "outcome_window": "1 month"}},
    )
    score = {LONG_CATEGORIES[0]: "p_0", MARKUP: "p_1"}
    project.configure_model("offer", **common, score=score, outcome="taken", task="multiclass")
    project.configure_model("billing", **common, score="forecast", outcome="spend", task="regression")
    assert not project.run().failed
    alert = next(record for record in project.monitor.alerts("churn") if record.alert.check == "gini")
    project.monitor.acknowledge(alert.id, by=MARKUP, why="Retraining is planned.")
    project.run()
    return project
