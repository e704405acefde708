"""Renders charts side by side as one PNG, since mail clients do not display SVG."""

import io
import math
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from monitor.reporting import palette
from monitor.reporting.chart_layout import Chart, Series

_LINE_STYLES: dict[str, dict[str, Any]] = {
    "period": {"color": palette.BLUE, "linewidth": 1.6},
    "baseline": {"color": palette.GREY, "linewidth": 1.2},
    "amber": {"color": palette.GOLD, "linewidth": 1, "linestyle": (0, (4, 2))},
    "red": {"color": palette.RED, "linewidth": 1, "linestyle": (0, (1, 1.5))},
    "estimate": {"color": palette.VIOLET, "linewidth": 1, "linestyle": (0, (2, 2))},
    "guide": {"color": palette.SILVER, "linewidth": 1, "linestyle": (0, (3, 3))},
    "challenger": {"color": palette.ORANGE, "linewidth": 1.6, "linestyle": (0, (4, 1.5))},
}
_MARKER_STYLES = {
    "amber": ("^", palette.GOLD, palette.GOLD),
    "red": ("s", palette.RED, palette.RED),
    "provisional": ("o", palette.WHITE, palette.BLUE),
    "estimate": ("D", palette.WHITE, palette.VIOLET),
}


def render_png(charts: Sequence[Chart]) -> bytes:
    figure = Figure(figsize=(4.6, 2.1), dpi=240)
    # A fixed layout takes half the time of an automatic one.
    figure.subplots_adjust(left=0.09, right=0.96, top=0.88, bottom=0.27, wspace=0.3)
    for axes, chart in zip(figure.subplots(1, len(charts), squeeze=False)[0], charts, strict=True):
        _draw_chart(axes, chart)
    lines_by_label = {
        line.get_label(): line for line in figure.axes[0].lines if not str(line.get_label()).startswith("_")
    }
    figure.legend(
        lines_by_label.values(), list(map(str, lines_by_label)), loc="lower center", ncols=3, frameon=False, fontsize=7
    )
    image = io.BytesIO()
    figure.savefig(image, format="png", metadata={"Software": None})
    return image.getvalue()


def _draw_chart(axes: Axes, chart: Chart) -> None:
    for series in chart.series:
        if any(y is not None for y in series.y):
            draw_series(axes, series)
    axes.set_title(chart.title, loc="left", fontsize=8.5, fontweight="bold", color=palette.TEXT)
    axes.set_xticks([x for x, _ in chart.x_ticks], [label for _, label in chart.x_ticks])
    axes.set_yticks([y for y, _ in chart.y_ticks], [label for _, label in chart.y_ticks])
    axes.set(xlim=chart.x_range, ylim=(chart.y_ticks[0][0], chart.y_ticks[-1][0]), frame_on=False, axisbelow=True)
    axes.tick_params(labelsize=7, length=0, colors=palette.MUTED_TEXT)
    axes.grid(axis="y", color=palette.GRID, linewidth=0.6)


def draw_series(axes: Axes, series: Series) -> None:
    style = _LINE_STYLES[series.style]
    axes.plot(series.x, [math.nan if y is None else y for y in series.y], label=series.label, **style)
    if series.intervals:
        positions, low, high = zip(*series.intervals, strict=True)
        axes.vlines(positions, low, high, color=style["color"], alpha=0.2, linewidth=3)
    for x, value, marker in series.points:
        shape, fill, edge = _MARKER_STYLES.get(marker, ("o", palette.BLUE, palette.BLUE))
        axes.plot(x, value, shape, markersize=3.8, markerfacecolor=fill, markeredgecolor=edge)
