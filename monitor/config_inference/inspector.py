"""Queries that describe the columns of one file."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol, TypeVar

import pandas as pd

from monitor.config import ModelConfig
from monitor.core.bins import MISSING_VALUE_TOKENS, normalize_category, normalize_name
from monitor.engines.protocol import Engine
from monitor.errors import InputError
from monitor.sources import vectors
from monitor.sources.files import FileSource
from monitor.sources.inference import count_labels, filter_common_labels
from monitor.sources.model_outputs import find_score_copies
from monitor.sources.notation import detect_notations, fetch_first_values
from monitor.sources.predictions import LabelStatistics, find_complements, find_predictions
from monitor.sources.profiling import Profile, compute_profiles
from monitor.sources.selection import open_value_parser
from monitor.sources.table import Table
from monitor.sources.values import ValueParser, build_label_sql

T = TypeVar("T")

_MAX_SAMPLE_ROWS = 20_000
_MAX_SAMPLE_CELLS = 2_000_000


@dataclass(frozen=True)
class TableInspector:
    """Runs queries on an open table. Columns are identified by name."""

    engine: Engine
    table: Table
    model: ModelConfig
    _label_counts: dict[str, dict[str, int]] = field(default_factory=dict)
    _label_statistics: dict[tuple[str, str, str], LabelStatistics | None] = field(default_factory=dict)

    @cached_property
    def columns(self) -> dict[str, Profile]:
        """The named columns. A vector of probabilities is replaced by its elements, and any other is omitted."""
        named_columns = [column for column in self.table.columns if column.name]
        columns = []
        for column, texts in fetch_first_values(self.engine, self.table, named_columns).items():
            if vectors.are_containers(texts):
                columns += [self.table.require_column(f"{column.name}[{key}]") for key in vectors.list_classes(texts)]
            else:
                columns.append(column)
        profiles = compute_profiles(self.engine, self.table, self.model, columns)
        return {profile.column.name: profile for profile in profiles}

    @cached_property
    def sample(self) -> pd.DataFrame:
        """A repeatable random sample of the rows, with floats for a numeric column and labels for any other."""
        numeric = [self.columns[name].column for name in self.numeric_columns]
        with open_value_parser(self.engine, self.table, self.model, numeric) as parser:
            items = [
                parser.build_number_sql(profile.column) if profile.kind == "number" else build_label_sql(profile.column)
                for profile in self.columns.values()
            ]
            row_limit = min(_MAX_SAMPLE_ROWS, _MAX_SAMPLE_CELLS // len(items))
            rows = f"SELECT * FROM {self.table.relation} ORDER BY hash(row_number() OVER ()) LIMIT {row_limit}"
            values = self.engine.fetch_rows(f"SELECT {', '.join(items)} FROM ({rows})")
        sample = pd.DataFrame(values, columns=list(self.columns)).astype(dict.fromkeys(self.numeric_columns, float))
        return sample.mask(sample.isin([-math.inf, math.inf, *MISSING_VALUE_TOKENS]))

    @cached_property
    def two_valued_columns(self) -> list[str]:
        return [name for name in self.columns if self.has_at_most_labels(name, 2) and len(self.list_labels(name)) == 2]

    @cached_property
    def probability_columns(self) -> list[str]:
        """The columns with more than two values, all between 0 and 1."""
        return [
            name for name in self.numeric_columns if self.is_probability(name) and not self.has_at_most_labels(name, 2)
        ]

    @cached_property
    def numeric_columns(self) -> list[str]:
        return [name for name, profile in self.columns.items() if profile.kind == "number"]

    def get_normalized_names(self) -> set[str]:
        return {normalize_name(column.name) for column in self.table.columns}

    def resolve_name(self, name: str) -> str:
        """Return the header of the column `name`, which may differ in case or padding. Raise InputError if absent."""
        header = normalize_name(self.table.require_column(name).name)
        if (match := next((known for known in self.columns if normalize_name(known) == header), None)) is None:
            raise InputError(self.table.name, f"{name!r} does not hold probabilities or labels", "Name another column.")
        return match

    def list_labels(self, name: str) -> list[str]:
        """Return the column's most frequent labels."""
        return list(self._count_labels(name))

    def list_common_labels(self, name: str) -> list[str]:
        """Return the labels that are frequent enough to be quoted in a message."""
        return filter_common_labels(self._count_labels(name))

    def get_sample_labels(self, name: str) -> "pd.Series[Any]":
        """Return the sample's values of the column as labels, with 1.0 as "1"."""
        values = self.sample[name]
        return values.map({value: normalize_category(str(value)) for value in values.dropna().unique()})

    def get_monotone_direction(self, score: str, name: str) -> int:
        """Return 1 if the column never falls as `score` rises, -1 if it never rises, and otherwise 0."""
        rows = self.sample[[score, name]].dropna()
        for direction in (1, -1):
            # Either column may be rounded, so rows with equal scores are in the order that suits.
            if rows.sort_values([score, name], ascending=[direction > 0, True])[name].is_monotonic_increasing:
                return direction if rows[name].nunique() > 2 else 0
        return 0

    def is_step_function(self, name: str, score: str) -> bool:
        """Return whether the ranges of `score` for the column's labels overlap in at most one rounded value."""
        ranges = self.sample[score].groupby(self.sample[name]).agg(["min", "max"]).sort_values(["min", "max"])
        return not (ranges["max"].shift() > ranges["min"]).any()

    def list_date_texts(self, name: str) -> list[str]:
        """Return the distinct values of a date column as text, with "" for a missing value."""
        expression = ValueParser(self.table, {}).build_period_text_sql(self.table.require_column(name))
        rows = self.engine.fetch_rows(f"SELECT DISTINCT {expression} FROM {self.table.relation}")
        return [text or "" for (text,) in rows]

    def count_rows(self) -> int:
        return int(self.engine.fetch_rows(f"SELECT count(*) FROM {self.table.relation}")[0][0])

    def compute_distinct_ratio(self, name: str) -> float:
        """Return the number of distinct values divided by the number of rows."""
        query = f"SELECT count(DISTINCT {self.table.require_column(name).sql}), count(*) FROM {self.table.relation}"
        ((distinct_count, row_count),) = self.engine.fetch_rows(query)
        return float(distinct_count / max(1, row_count))

    def compute_undirected_auc(self, name: str, outcome: str, events: Sequence[str]) -> float:
        """Return the column's AUC on the sample in its better direction, or 0.5 if the sample has only one class."""
        rows = self.sample[name].notna() & self.sample[outcome].notna()
        is_event, ranks = self.get_sample_labels(outcome)[rows].isin(events), self.sample[name][rows].rank()
        if is_event.nunique() < 2:
            return 0.5
        return 0.5 + abs(float(ranks[is_event].mean() - ranks[~is_event].mean())) / len(ranks)

    def detect_decimal_marks(self) -> set[str]:
        """Return the decimal marks that the numeric columns use, regardless of the setting `decimal`."""
        columns = [self.columns[name].column for name in self.numeric_columns]
        columns = [column for column in columns if column.decimal is None]
        return set(detect_notations(self.engine, self.table, columns, None).values())

    def find_complements(self, score: str) -> list[str]:
        """Return the columns that sum to 1 with `score`."""
        profile = self.columns[self.resolve_name(score)]
        return find_complements(self.engine, self.table, self.model, profile, self.columns.values())

    def find_score_copies(self, score: str) -> list[str]:
        """Return the probability columns that equal `score` or its complement in each row."""
        others = [self.columns[name] for name in self.probability_columns]
        return find_score_copies(self.engine, self.table, self.model, self.columns[score], others)

    def compute_label_statistics(self, score: str, label: str, outcome: str) -> LabelStatistics | None:
        """Return the statistics of the two-valued column `label`, or None if `score` rules it out as a prediction."""
        if (key := (score, label, outcome)) not in self._label_statistics:
            event, non_event = self.list_labels(label)
            settings = {"score": score, "outcome": outcome, "event": event, "non_event": (non_event,)}
            model, column = self.model.model_copy(update=settings), self.table.require_column(label)
            self._label_statistics[key] = next(iter(find_predictions(self.engine, self.table, model, [column])), None)
        return self._label_statistics[key]

    def has_at_most_labels(self, name: str, count: int) -> bool:
        """Return whether the column has at most `count` labels. The sample spares most columns a scan."""
        return self.sample[name].nunique() <= count and len(self.list_labels(name)) <= count

    def is_probability(self, name: str) -> bool:
        bounds = self.columns[self.resolve_name(name)].number_range
        return bounds is not None and bounds[0] >= 0 and bounds[1] <= 1

    def is_integer(self, name: str) -> bool:
        return self._test_aggregate("bool_and({0} = floor({0}))", name)

    def is_valid_weight(self, name: str) -> bool:
        return name in self.numeric_columns and self._test_aggregate("min({0}) >= 0 AND max({0}) > 0", name)

    def is_correlated(self, score: str, name: str) -> bool:
        """Return whether the correlation is positive and significant at the 5% level."""
        return self._test_aggregate("nullif(corr({0}, {1}), 'nan') * sqrt(count(*)) > 1.96", score, name)

    def is_predicted_by(self, name: str, score: str) -> bool:
        """Return whether `score`, without rescaling, predicts the column with R² above 0.2."""
        predicate = "avg(pow({0} - {1}, 2)) < 0.8 * avg(pow({1}, 2)) - 0.8 * pow(avg({1}), 2)"
        return self._test_aggregate(predicate, score, name)

    def _count_labels(self, name: str) -> dict[str, int]:
        if name not in self._label_counts:
            self._label_counts[name] = count_labels(self.engine, self.table, self.table.require_column(name))
        return self._label_counts[name]

    def _test_aggregate(self, predicate: str, *names: str) -> bool:
        """Evaluate `predicate`, with {0}, {1} for the columns `names`, over the rows in which all are finite."""
        columns = {f"n{index}": self.table.require_column(name) for index, name in enumerate(names)}
        with open_value_parser(self.engine, self.table, self.model, list(columns.values())) as parser:
            numbers = ", ".join(f"{parser.build_number_sql(column)} AS {alias}" for alias, column in columns.items())
            condition = " AND ".join(f"isfinite({alias})" for alias in columns)
            query = f"SELECT {predicate.format(*columns)} FROM (SELECT {numbers} FROM {self.table.relation})"
            return bool(self.engine.fetch_rows(f"{query} WHERE {condition}")[0][0])


class InspectFile(Protocol):
    """Opens `source`, and returns the result of `query` on it."""

    def __call__(self, source: FileSource, query: Callable[[TableInspector], T]) -> T: ...
