"""One model's scores, laid out as each scoring tool writes them by default.

The outcome has no telling name, and the features include what could pass for a score or an outcome.
"""

import csv

import numpy as np
import pandas as pd

from tests.support import make_customers


class Scored:
    """Customers with the probability `p`, the outcome `y` and the predicted label `flag`, both 0 or 1."""

    def __init__(self, seed, row_count=600, scale=1.0):
        customers = make_customers(row_count, seed, base=-1)
        self.p, self.y = (scale * customers.score).round(4), customers.churn
        self.q, self.flag = (1 - self.p).round(4), (self.p > 0.5).astype(int)
        self.confidence = np.maximum(self.p, self.q)
        day_share = (customers.usage.rank(pct=True) * 0.9).round(3)
        self.features = pd.DataFrame(
            {
                "customer_id": customers.id + 10_000 * seed,
                "credit_score": (600 - 50 * customers.tenure).round(),
                "day_share": day_share,
                "night_share": (1 - day_share).round(3),
                "paperless": (customers.tenure > 0).astype(int),
            }
        )

    def add(self, columns):
        return self.features.assign(**columns)


def spell(flags, event="Yes", non_event="No"):
    return np.where(flags, event, non_event)


def build_vectors(first, second):
    return [
        {"type": 1, "size": None, "indices": None, "values": pair}
        for pair in map(list, zip(first, second, strict=True))
    ]


def build_spark(s):
    log_odds = np.log(s.p / s.q)
    vectors = {"rawPrediction": build_vectors(-log_odds, log_odds), "probability": build_vectors(s.q, s.p)}
    return s.add({"churn": spell(s.y), "label": s.y * 1.0, **vectors, "prediction": s.flag * 1.0})


def build_bigquery(s):
    # The order of the classes is not fixed.
    records = [
        sorted([{"label": "Yes", "prob": p}, {"label": "No", "prob": q}], key=lambda record: -record["prob"])
        for p, q in zip(s.p, s.q, strict=True)
    ]
    return s.add({"predicted_gone": spell(s.flag), "predicted_gone_probs": records, "gone": spell(s.y)})


def build_sas(s):
    return s.add({"GONE": s.y, "F_GONE": s.y, "I_GONE": s.flag, "P_0": s.q, "P_1": s.p})


def build_enterprise_miner(s):
    fixed_names = {"EM_PROBABILITY": s.confidence, "EM_EVENTPROBABILITY": s.p, "EM_CLASSIFICATION": s.flag}
    return s.add({"GONE": s.y, "I_GONE": s.flag, "P_GONE1": s.p, "P_GONE0": s.q, "R_GONE1": s.y - s.p, **fixed_names})


def build_datarobot(s):
    labels = {"gone": spell(s.y, "B", "A"), "gone_PREDICTION": spell(s.flag, "B", "A")}
    return s.add(
        {"gone_B_PREDICTION": s.p, "gone_A_PREDICTION": s.q, **labels, "THRESHOLD": 0.5, "POSITIVE_CLASS": "B"}
    )


def build_knime(s):
    outputs = {"P (gone=No)": s.q, "P (gone=Yes)": s.p, "Prediction (gone)": spell(s.flag)}
    return s.add({"gone": spell(s.y), **outputs}).rename(index="Row{}".format).rename_axis("row ID")


def build_tidymodels(s):
    labels = {"status": spell(s.y, "bad", "good"), ".pred_class": spell(s.flag, "bad", "good")}
    return s.add({**labels, ".pred_good": s.q, ".pred_bad": s.p})


def build_azure(s):
    labels = {"income": spell(s.y, ">50K", "<=50K"), "Scored Labels": spell(s.flag, ">50K", "<=50K")}
    return s.add({**labels, "Scored Probabilities": s.p})


R_CSV = {"index": True, "quoting": csv.QUOTE_NONNUMERIC}
# By name: the function that builds the table, and either the options of `to_csv` or None for Parquet.
LAYOUTS = {
    "scikit-learn": (lambda s: s.add({"y_test": s.y, "y_pred": s.flag, "y_proba": s.p}), {"index": True}),
    "predict_proba": (lambda s: s.add({"churn": s.y, "0": s.q, "1": s.p}), {"index": True}),
    "caret": (lambda s: s.add({"pred": spell(s.flag), "obs": spell(s.y), "No": s.q, "Yes": s.p}), R_CSV),
    "tidymodels": (build_tidymodels, {}),
    "sas-logistic": (build_sas, {}),
    "sas-enterprise-miner": (build_enterprise_miner, {}),
    "spss-tree": (lambda s: s.add({"gone": s.y, "$R-gone": s.flag, "$RC-gone": s.confidence}), {}),
    "spss-logistic": (
        lambda s: s.add({"gone": s.y, "$L-gone": s.flag, "$LP-gone": s.confidence, "$LP-0": s.q, "$LP-1": s.p}),
        {},
    ),
    "h2o": (lambda s: s.add({"churn": s.y, "predict": (s.p > 0.31) * 1, "p0": s.q, "p1": s.p}), {}),
    "pycaret-2": (lambda s: s.add({"churn": s.y, "Label": s.flag, "Score": s.confidence}), {"index": True}),
    "pycaret-3": (lambda s: s.add({"churn": s.y, "prediction_label": s.flag, "prediction_score": s.confidence}), {}),
    "knime": (build_knime, R_CSV),
    "rapidminer": (
        lambda s: s.add(
            {"gone": spell(s.y), "confidence(No)": s.q, "confidence(Yes)": s.p, "prediction(gone)": spell(s.flag)}
        ),
        {"sep": ";", "quoting": csv.QUOTE_NONNUMERIC},
    ),
    "datarobot": (build_datarobot, {}),
    "azure": (build_azure, {}),
    "bigquery": (build_bigquery, None),
    "bigquery-csv": (build_bigquery, {}),
    "spark": (build_spark, None),
    "spark-csv": (
        lambda s: s.add(
            {"label": s.y, "probability": "[" + s.q.astype(str) + "," + s.p.astype(str) + "]", "prediction": s.flag}
        ),
        {},
    ),
}


def write_layout(name, scored, stem):
    """Write `scored` in the layout `name` to `stem` with its extension, and return that path."""
    build_table, options = LAYOUTS[name]
    path = stem.with_suffix(".parquet" if options is None else ".csv")
    path.parent.mkdir(parents=True, exist_ok=True)
    if options is None:
        build_table(scored).to_parquet(path)
    else:
        build_table(scored).to_csv(path, **{"index": False, **options})
    return path
