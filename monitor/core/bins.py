"""Monitored columns, and the bins that are fitted for them on the baseline."""

import bisect
import hashlib
import itertools
import math
import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from monitor.core import formatting

ColumnKind = Literal["number", "category"]

MISSING_VALUE_TOKENS = ("", ".", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n")

# The indices of the last two bins of every histogram. In a numeric column, "other" counts non-numeric values.
OTHER_BIN, MISSING_BIN = -2, -1

# A rounded copy of a point counts as that point, within this share of the distance to the nearest other boundary.
_POINT_TOLERANCE = 0.01
_MAX_ROUNDING_DECIMALS = 15
# The relative rounding error of float32, and the relative distance below which boundaries need float64.
_SINGLE_PRECISION_ERROR = 2**-24
_MIN_SINGLE_PRECISION_GAP = 2**-18

_MIN_LABEL_DIGITS = 3
_STORAGE_DIGEST_LENGTH = 12


def compute_rounding_error(value: float, limit: float) -> float:
    """Return the largest change, up to `limit`, that rounding `value` to some number of decimals makes."""
    errors = (abs(round(value, decimals) - value) for decimals in range(_MAX_ROUNDING_DECIMALS + 1))
    return max((error for error in errors if error <= limit), default=0.0)


def normalize_name(name: str) -> str:
    """Normalize the Unicode form, case and whitespace of `name`, all of which vary between exports."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def normalize_category(value: str | None) -> str | None:
    """Return the canonical form of a category, in which "1.0" equals "1"; None for a missing value."""
    normalized = normalize_name(value or "")
    if normalized in MISSING_VALUE_TOKENS:
        return None
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", normalized)


@dataclass(frozen=True)
class MonitoredColumn:
    """An input column, and the kind as which it is parsed."""

    name: str
    kind: ColumnKind

    @property
    def storage_name(self) -> str:
        """The column's name in the store. It is a digest, so that no user-supplied name appears in SQL."""
        digest = hashlib.sha256(normalize_name(self.name).encode()).hexdigest()
        return f"{self.kind}_{digest[:_STORAGE_DIGEST_LENGTH]}"


@dataclass(frozen=True)
class NumericBins:
    """Intervals that include their lower edge, and `points`: single values with a bin of their own."""

    name: str
    edges: tuple[float, ...]
    points: tuple[float, ...] = ()
    special: tuple[float, ...] = ()  # the points that are codes rather than quantities
    kind: Literal["number"] = "number"
    # For boundaries in a discrete column: the boundary, and the distance within which a value is a rounding of it.
    tolerances: tuple[tuple[float, float], ...] = ()
    special_names: tuple[str, ...] = ()  # the labels of `special`, where those are the indexes of classes

    @cached_property
    def keys(self) -> list[tuple[float, bool]]:
        """Each bin's lowest value and whether it is an interval, in ascending order, with special codes last."""
        intervals = [(low, True) for low in (-math.inf, *self.edges)]
        ordinary_points = [(point, False) for point in self.points if point not in self.special]
        return sorted(intervals + ordinary_points) + [(code, False) for code in self.special]

    @property
    def special_bins(self) -> list[int]:
        """The indices of the bins of the `special` codes."""
        return [self.keys.index((code, False)) for code in self.special]

    @cached_property
    def cuts(self) -> tuple[float, ...]:
        """The values at which the bin changes. A value's interval index is the number of cuts at or below it."""
        starts = (self._compute_lower_cut(boundary) for boundary in self.edges + self.points)
        point_ends = (math.nextafter(point + self._compute_tolerance(point), math.inf) for point in self.points)
        return tuple(sorted({*starts, *point_ends}))

    @cached_property
    def bin_index_by_interval(self) -> tuple[int, ...]:
        """The bin of each interval between `cuts`. A bin that contains a point consists of several intervals."""
        index_by_key = {key: index for index, key in enumerate(self.keys)}
        point_by_cut = {self._compute_lower_cut(point): point for point in self.points}
        edge_cuts = [self._compute_lower_cut(edge) for edge in self.edges]
        lower_edges = (-math.inf, *self.edges)
        keys = (
            (point_by_cut[cut], False) if cut in point_by_cut else (lower_edges[bisect.bisect(edge_cuts, cut)], True)
            for cut in (-math.inf, *self.cuts)
        )
        return tuple(index_by_key[key] for key in keys)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """A unique label for each bin, including `OTHER_BIN` and `MISSING_BIN`."""
        texts = self.format_boundaries() | dict(zip(self.special, self.special_names, strict=False))
        upper_edges = dict(itertools.pairwise((-math.inf, *self.edges, math.inf)))

        def format_interval(low: float, high: float) -> str:
            excludes_low = low in self.points
            if high == math.inf:
                return "any number" if low == -math.inf else f"{'>' if excludes_low else '≥'} {texts[low]}"
            if low == -math.inf:
                return f"< {texts[high]}"
            if texts[low] == texts[high]:
                return f"about {texts[low]}"
            return f"{'> ' if excludes_low else ''}{texts[low]} to < {texts[high]}"

        labels = [
            format_interval(low, upper_edges[low]) if is_interval else texts[low] for low, is_interval in self.keys
        ]
        unique_labels = (
            label if labels.count(label) == 1 else f"{label} [bin {number}]" for number, label in enumerate(labels, 1)
        )
        return (*unique_labels, "(not a number)", "(missing)")

    def is_unbounded(self, index: int) -> bool:
        """Return whether the bin `index` is the lowest or the highest interval."""
        return index in (self.keys.index((low, True)) for low in (-math.inf, *self.edges[-1:]))

    def format_boundaries(self) -> dict[float, str]:
        """Return the text of each edge and point, with enough significant digits to make all texts distinct."""
        boundaries = {*self.edges, *self.points}
        candidates = (
            {boundary: formatting.format_number(boundary, digits) for boundary in boundaries}
            for digits in range(_MIN_LABEL_DIGITS, formatting.MAX_SIGNIFICANT_DIGITS + 1)
        )
        return next(texts for texts in candidates if len(set(texts.values())) == len(boundaries))

    def _compute_lower_cut(self, boundary: float) -> float:
        return boundary - self._compute_tolerance(boundary)

    def _compute_tolerance(self, boundary: float) -> float:
        """Return the distance within which a value is `boundary`, rounded to float32 or to fewer decimals."""
        is_exact = float(boundary).is_integer() or self._needs_double_precision
        binary_error = 0.0 if is_exact else abs(boundary) * _SINGLE_PRECISION_ERROR
        decimal_error = dict(self.tolerances).get(boundary, 0.0)
        if boundary in self.points and boundary not in self.special:
            gaps = (abs(boundary - other) for other in self.edges + self.points if other != boundary)
            max_error = _POINT_TOLERANCE * min(gaps, default=abs(boundary))
            decimal_error = max(decimal_error, compute_rounding_error(boundary, max_error))
        return binary_error + decimal_error

    @cached_property
    def _needs_double_precision(self) -> bool:
        neighbours = itertools.pairwise(sorted({*self.edges, *self.points}))
        return any(math.isclose(low, high, rel_tol=_MIN_SINGLE_PRECISION_GAP) for low, high in neighbours)


@dataclass(frozen=True)
class CategoryBins:
    """One bin for each `common` category. The `rare` and the unseen categories share `OTHER_BIN`."""

    name: str
    common: tuple[str, ...]
    rare: tuple[str, ...] = ()
    # The share of rows whose category occurs once: the Good-Turing estimate of the unseen share in a new sample.
    novelty: float = 0.0
    kind: Literal["category"] = "category"

    @property
    def labels(self) -> tuple[str, ...]:
        return (*self.common, "(other)", "(missing)")

    def get_bin_index(self, value: str | None) -> int:
        return self._index_by_category.get(normalize_category(value), OTHER_BIN) % len(self.labels)

    def is_unseen(self, value: str | None) -> bool:
        return normalize_category(value) not in self._index_by_category

    @cached_property
    def _index_by_category(self) -> dict[str | None, int]:
        common = {normalize_category(value): index for index, value in enumerate(self.common)}
        return {**dict.fromkeys(self.rare, OTHER_BIN), **common, None: MISSING_BIN}


Bins = NumericBins | CategoryBins
