"""A chart's data and layout, independent of the output format: SVG in the report, PNG in the mail."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from monitor.core import formatting

LineStyle = Literal["period", "baseline", "amber", "red", "estimate", "guide", "challenger", "cohort", "reference"]
Values = Sequence[float | None]

# A sparkline spans at least this share of the baseline on each side, so that sampling noise looks flat.
_MIN_SPARKLINE_MARGIN = 0.2


@dataclass(frozen=True)
class Series:
    label: str
    style: LineStyle
    x: Sequence[float]
    y: Values  # None leaves a gap
    low: Values = ()
    high: Values = ()
    markers: Sequence[str] = ()  # for each point, a check status or "estimate"

    @property
    def points(self) -> list[tuple[float, float, str]]:
        return [(x, y, marker) for x, y, marker in zip(self.x, self.y, self.markers, strict=False) if y is not None]

    @property
    def intervals(self) -> list[tuple[float, float, float]]:
        bounds = zip(self.x, self.low, self.high, strict=False)
        return [(x, low, high) for x, low, high in bounds if low is not None and high is not None]


@dataclass(frozen=True)
class Chart:
    title: str
    series: Sequence[Series]
    x_label: str = ""
    periods: Sequence[str] = ()  # the x labels of a trend, whose x values are indices into them
    as_percent: tuple[bool, bool] = (False, False)  # x and y
    from_zero: bool = False
    size: tuple[int, int] = (330, 215)
    marks: Sequence[tuple[float, str]] = ()  # labelled vertical lines, from left to right

    @property
    def legend(self) -> list[Series]:
        """One visible series per label, starting with the topmost."""
        visible = [series for series in self.series if any(y is not None for y in series.y)]
        return list({series.label: series for series in (*visible[-1:], *visible)}.values())

    @property
    def visible_marks(self) -> list[tuple[float, str]]:
        """The marks, without those labels that would reach the next mark or the edge."""
        limits = [*(self.scale_x(x) for x, _ in self.marks[1:]), self.size[0]]
        return [
            (x, label if self.scale_x(x) + 5.5 * len(label) < limit else "")
            for (x, label), limit in zip(self.marks, limits, strict=False)
        ]

    @cached_property
    def x_ticks(self) -> list[tuple[float, str]]:
        if not self.periods:
            return _compute_ticks(
                [x for series in self.series for x in series.x] + [0] * self.from_zero, self.as_percent[0]
            )
        max_label_count = self.size[0] // (30 + 6 * len(self.periods[0]))
        step = math.ceil(len(self.periods) / max_label_count)
        return [(float(index), self.periods[index]) for index in range(len(self.periods) - 1, -1, -step)][::-1]

    @cached_property
    def y_ticks(self) -> list[tuple[float, str]]:
        values = [y for series in self.series for y in (*series.y, *series.low, *series.high) if y is not None]
        return _compute_ticks(values + [0] * self.from_zero, self.as_percent[1])

    @cached_property
    def x_range(self) -> tuple[float, float]:
        return (-0.5, len(self.periods) - 0.5) if self.periods else (self.x_ticks[0][0], self.x_ticks[-1][0])

    @cached_property
    def plot_area(self) -> tuple[float, float, float, float]:
        """The left, top, right and bottom of the plotting area."""
        left = 12 + 6.2 * max(len(label) for _, label in self.y_ticks)
        return (left, 8, self.size[0] - (24 if self.periods else 16), self.size[1] - (38 if self.x_label else 22))

    @cached_property
    def scale_x(self) -> Callable[[float], float]:
        return _build_linear_scale(self.x_range, (self.plot_area[0], self.plot_area[2]))

    @cached_property
    def scale_y(self) -> Callable[[float], float]:
        return _build_linear_scale((self.y_ticks[0][0], self.y_ticks[-1][0]), (self.plot_area[3], self.plot_area[1]))

    def format_svg_path(self, series: Series) -> str:
        segments = itertools.groupby(zip(series.x, series.y, strict=True), lambda point: point[1] is not None)
        return "".join(
            "M" + " ".join(f"{self.scale_x(x)},{self.scale_y(y)}" for x, y in segment if y is not None)
            for has_values, segment in segments
            if has_values
        )


@dataclass(frozen=True)
class Sparkline:
    values: Sequence[float]  # at least two
    baseline: float
    size: tuple[int, int] = (72, 26)

    @cached_property
    def scale_y(self) -> Callable[[float], float]:
        margin = abs(self.baseline) * _MIN_SPARKLINE_MARGIN or 1.0
        bounds = min(*self.values, self.baseline - margin), max(*self.values, self.baseline + margin)
        return _build_linear_scale(bounds, (self.size[1] - 3, 3))

    @cached_property
    def points(self) -> list[tuple[float, float]]:
        scale_x = _build_linear_scale((0, len(self.values) - 1), (1, self.size[0] - 4))
        return [(scale_x(index), self.scale_y(value)) for index, value in enumerate(self.values)]


def _build_linear_scale(source: tuple[float, float], target: tuple[float, float]) -> Callable[[float], float]:
    factor = (target[1] - target[0]) / (source[1] - source[0])
    return lambda value: round(target[0] + (value - source[0]) * factor, 1)


def _compute_ticks(values: Sequence[float], as_percent: bool) -> list[tuple[float, str]]:
    """Return round tick values with their labels, which span `values` in at most five steps."""
    low, high = min(values, default=0.0), max(values, default=1.0)
    if high - low <= abs(high) * 1e-9:
        margin = abs(high) / 10 or 1
        low, high = low - margin, high + margin
    unit = 10 ** math.floor(math.log10((high - low) / 5))
    for step in (unit * multiple for multiple in (1, 2, 2.5, 5, 10, 20)):
        first, last = math.floor(low / step + 1e-6), math.ceil(high / step - 1e-6)
        if last - first <= 5:
            break
    ticks = [index * step for index in range(first, last + 1)]
    factor, suffix = (100, "%") if as_percent else (1, "")
    label_step = step * factor
    digits = next(count for count in range(400) if abs(round(label_step, count) - label_step) < label_step * 1e-6)
    return [(tick, formatting.format_decimal(tick * factor, digits) + suffix) for tick in ticks]
