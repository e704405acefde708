"""Seeded customers, three models fitted to them, and the faults that can be planted in a period."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

NUMBERS = [f"x{number}" for number in range(1, 9)]
SEGMENTS = {
    "plan": {"basic": 0.5, "plus": 0.3, "premium": 0.2},
    "region": {"north": 0.35, "south": 0.3, "east": 0.2, "west": 0.15},
}
# x6, x7 and x8 have no effect of their own.
EFFECTS = np.array([0.6, -0.55, 0.45, 0.35, 0.3, 0, 0, 0])
PLAN_EFFECTS = np.array([0.2, 0.0, -0.3])
CORRELATION = np.eye(len(NUMBERS))
for first, second, correlation in ((0, 2, 0.5), (0, 5, 0.6), (2, 5, 0.3), (1, 6, 0.8), (3, 4, 0.4)):
    CORRELATION[first, second] = CORRELATION[second, first] = correlation


@dataclass(frozen=True)
class Fault:
    """What differs from the baseline, and the cause that should be named first."""

    cause: str | None = None
    effects: np.ndarray = field(default_factory=EFFECTS.copy)
    intercept: float = 0.0
    shift: np.ndarray | float = 0.0
    broken_segment: tuple[str, str] | None = None
    feed: Callable[[pd.Series], pd.Series] | None = None  # what happens to the cause's column before it is scored


@dataclass(frozen=True)
class Scenario:
    """`linear` is a correct logistic model; `trees` and `scorecard` only approximate skewed, nonlinear effects."""

    name: str
    intercept: float

    def draw_customers(self, generator: np.random.Generator, row_count: int, fault: Fault) -> pd.DataFrame:
        latent = generator.multivariate_normal(np.zeros(len(NUMBERS)), CORRELATION, row_count) + fault.shift
        codes = {
            name: generator.choice(len(shares), row_count, p=list(shares.values())) for name, shares in SEGMENTS.items()
        }
        table = pd.DataFrame(self._transform_features(latent), columns=NUMBERS)
        for name, shares in SEGMENTS.items():
            table[name] = pd.Categorical.from_codes(codes[name], list(shares))
        probability = expit(
            self.intercept
            + fault.intercept
            + self._transform_effects(latent) @ fault.effects
            + PLAN_EFFECTS[codes["plan"]]
        )
        if fault.broken_segment:
            is_broken = (table[fault.broken_segment[0]] == fault.broken_segment[1]).to_numpy()
            probability[is_broken] = generator.permutation(probability[is_broken])
        if fault.feed:
            table[fault.cause] = fault.feed(table[fault.cause])
        return table.assign(
            outcome=(generator.random(row_count) < probability).astype(float), true_probability=probability
        )

    def fit_model(self, train: pd.DataFrame) -> Callable[[pd.DataFrame], pd.DataFrame]:
        """Return a function that adds the model's `probability`, and the `score` that is monitored."""
        centre, spread = train[NUMBERS].median(), train[NUMBERS].std()

        def build_inputs(table: pd.DataFrame) -> np.ndarray:
            numbers = ((table[NUMBERS] - centre) / spread).fillna(0)
            return np.column_stack([numbers, pd.get_dummies(table["plan"], drop_first=True)])

        model = {
            "linear": LogisticRegression(),
            "trees": HistGradientBoostingClassifier(max_depth=3, max_iter=60, learning_rate=0.15, random_state=0),
            "scorecard": LogisticRegression(class_weight="balanced"),
        }[self.name].fit(build_inputs(train), train["outcome"])

        def add_scores(table: pd.DataFrame) -> pd.DataFrame:
            probability = model.predict_proba(build_inputs(table))[:, 1]
            if self.name != "scorecard":
                return table.assign(probability=probability, score=probability)
            points = (600 - 29 * model.decision_function(build_inputs(table))).round()
            return table.assign(probability=expit((600 - points) / 29), score=points)

        return add_scores

    def _transform_features(self, latent: np.ndarray) -> np.ndarray:
        if self.name == "linear":
            return latent
        skewed = 20 * np.exp(0.4 * latent)
        skewed[:, 2] = np.floor(skewed[:, 2] / 8)  # a count with few values
        return skewed

    def _transform_effects(self, latent: np.ndarray) -> np.ndarray:
        if self.name == "linear":
            return latent
        nonlinear = latent.copy()
        nonlinear[:, 0] = 1.6 * np.tanh(latent[:, 0])
        nonlinear[:, 3] = 1.7 * (latent[:, 3].clip(0) - 0.4)
        return nonlinear


SCENARIOS = (Scenario("linear", -3.8), Scenario("trees", -2.4), Scenario("scorecard", -3.0))


def _choose_used_feature(generator: np.random.Generator) -> int:
    return int(generator.choice(np.flatnonzero(EFFECTS)))


def _build_effect_fault(factor: float) -> Callable[[np.random.Generator], Fault]:
    def plant_fault(generator: np.random.Generator) -> Fault:
        feature, effects = _choose_used_feature(generator), EFFECTS.copy()
        effects[feature] *= factor
        return Fault(NUMBERS[feature], effects)

    return plant_fault


def _plant_unit_change(generator: np.random.Generator) -> Fault:
    factor = generator.choice([100, 12, 1 / 12, 1 / 100])
    return Fault(NUMBERS[_choose_used_feature(generator)], feed=lambda column: column * factor)


def _plant_missing_values(generator: np.random.Generator) -> Fault:
    share = generator.choice([0.3, 0.6, 1.0])
    return Fault(
        NUMBERS[_choose_used_feature(generator)], feed=lambda column: column.mask(generator.random(len(column)) < share)
    )


def _plant_broken_segment(generator: np.random.Generator) -> Fault:
    column = str(generator.choice(list(SEGMENTS)))
    value = str(generator.choice(list(SEGMENTS[column])))
    return Fault(f"{column} = {value}", broken_segment=(column, value))


def _plant_base_rate_shift(generator: np.random.Generator) -> Fault:
    return Fault("base rate", intercept=generator.choice([-1, 1]) * generator.uniform(0.4, 1.0))


def _plant_population_shift(generator: np.random.Generator) -> Fault:
    """Shift one feature by 0.4 to 0.8 standard deviations, and its correlates with it."""
    distance = generator.choice([-1, 1]) * generator.uniform(0.4, 0.8)
    return Fault("population", shift=CORRELATION[_choose_used_feature(generator)] * distance)


POPULATION_SHIFT, HEALTHY = "only the population shifts", "nothing happens"
FAULTS: dict[str, Callable[[np.random.Generator], Fault]] = {
    "a feature loses its effect": _build_effect_fault(0),
    "a feature flips its sign": _build_effect_fault(-1),
    "a feature changes unit": _plant_unit_change,
    "a feature goes missing": _plant_missing_values,
    "one segment breaks": _plant_broken_segment,
    "the base rate moves": _plant_base_rate_shift,
    POPULATION_SHIFT: _plant_population_shift,
    "every effect weakens by 40%": lambda generator: Fault("all features", EFFECTS * 0.6),
    "a feature loses half its effect": _build_effect_fault(0.5),
    HEALTHY: lambda generator: Fault(),
}
