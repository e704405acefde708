"""Draws a result's charts on matplotlib axes. Fonts, grid and background follow the user's matplotlib style."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from monitor.core import formatting
from monitor.errors import UsageError, suggest_closest
from monitor.reporting import chart_catalog, palette
from monitor.reporting.chart_layout import Chart
from monitor.reporting.png import draw_series
from monitor.reporting.templating import STATUS_SYMBOLS, format_status
from monitor.schemas.result import ColumnDrift, Drift, ResultDocument
from monitor.schemas.sample import ClassConfusion

_MAX_DRIFT_BARS = 20
_MAX_LABEL_LENGTH = 40
_ALERT_COLOURS = {"amber": palette.GOLD, "red": palette.RED}


def plot_result(result: ResultDocument, chart: str | None, column: str | None, ax: Axes | None) -> Axes:
    """Draw `chart` on `ax`, or on a new pyplot figure. Invalid arguments create no figure."""
    draw_chart = _select_chart(result, _get_default_chart(result) if chart is None else chart, column)
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(layout="constrained")
    elif not isinstance(ax, Axes):
        raise UsageError(f"ax must be one matplotlib Axes; got {type(ax).__name__}.")
    draw_chart(ax)
    return ax


def _get_default_chart(result: ResultDocument) -> str:
    if isinstance(result.samples["period"].confusion, ClassConfusion):
        return "confusion"
    names = chart_catalog.build_charts(result)
    return "lift" if "lift" in names else next(iter(names), "drift")


def _select_chart(result: ResultDocument, chart: str, column: str | None) -> Callable[[Axes], None]:
    if chart == "distribution":
        return partial(_draw_distribution, column or "the score", _find_column_drift(result, column))
    if column is not None:
        raise UsageError(f'column applies only to the chart "distribution"; got chart={chart!r}.')
    if chart == "drift":
        return partial(_draw_drift, result.drift)
    confusion = result.samples["period"].confusion
    if chart == "confusion" and isinstance(confusion, ClassConfusion):
        return partial(_draw_confusion, confusion)
    line_charts = chart_catalog.build_charts(result)
    if chart not in list(line_charts):
        names = [
            *line_charts,
            "drift",
            "distribution",
            *(["confusion"] if isinstance(confusion, ClassConfusion) else []),
        ]
        hint = suggest_closest(str(chart), names)
        if chart in (*chart_catalog.CHART_NAMES, "confusion"):
            hint = "That chart needs the period's outcomes, and a task and settings that it applies to."
        raise UsageError(f"chart must be one of {', '.join(names)}; got {chart!r}. {hint}".strip())
    return partial(_draw_line_chart, line_charts[chart])


def _find_column_drift(result: ResultDocument, column: str | None) -> ColumnDrift:
    # A multiclass `score` may be a table of columns, none of which has a distribution of its own.
    score_name = score if isinstance(score := result.settings["score"], str) else "score"
    drifts = {score_name: result.drift.score, **result.drift.features}
    if column is not None and column not in list(drifts):
        raise UsageError(
            f"column must be the score or a monitored feature; got {column!r}. {suggest_closest(str(column), drifts)}"
            f"The columns are {formatting.format_list(list(drifts), 20)}."
        )
    drift = result.drift.score if column is None else drifts[column]
    if not drift.bins:
        raise UsageError(f"column {column or score_name!r} has no distribution: {drift.reason}.")
    return drift


def _draw_line_chart(chart: Chart, axes: Axes) -> None:
    for series in chart.series:
        if any(y is not None for y in series.y):
            draw_series(axes, series)
    for axis, is_percent in zip((axes.xaxis, axes.yaxis), chart.as_percent, strict=True):
        if is_percent:
            axis.set_major_formatter(PercentFormatter(1))
    if chart.from_zero:
        axes.set_ylim(bottom=0)
    axes.set(title=chart.title, xlabel=chart.x_label)
    axes.legend()


def _draw_drift(drift: Drift, axes: Axes) -> None:
    """Draw the PSI of the score and of the leading features, in the report's order."""
    measured = [(name, column) for name, column in drift.features.items() if column.psi is not None]
    columns = [("Score", drift.score), *measured[:_MAX_DRIFT_BARS]]
    colours = [_ALERT_COLOURS.get(column.reading, palette.BLUE) for _, column in columns]
    bars = axes.barh(range(len(columns)), [column.psi or 0.0 for _, column in columns], color=colours)
    axes.bar_label(bars, [_format_psi(column) for _, column in columns], padding=3)
    _label_bars(axes, [name for name, _ in columns])
    axes.margins(x=0.4)
    subset = f": {_MAX_DRIFT_BARS} of {len(measured):,} features" if len(measured) > _MAX_DRIFT_BARS else ""
    axes.set(title=f"Drift{subset}", xlabel="PSI")


def _format_psi(drift: ColumnDrift) -> str:
    status = f" {STATUS_SYMBOLS[drift.reading]} {format_status(drift.reading)}" if drift.reading != "green" else ""
    return formatting.format_decimal(drift.psi) + status


def _draw_distribution(name: str, drift: ColumnDrift, axes: Axes) -> None:
    positions = np.arange(len(drift.bins))
    baseline_shares = [bin_share.baseline_share for bin_share in drift.bins]
    axes.barh(positions - 0.2, baseline_shares, 0.4, color=palette.GREY, label="Baseline")
    shares = [bin_share.share for bin_share in drift.bins]
    axes.barh(positions + 0.2, shares, 0.4, color=palette.BLUE, label="This period")
    _label_bars(axes, [bin_share.label for bin_share in drift.bins])
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.set_title(f"Distribution of {name}: PSI {formatting.format_decimal(drift.psi)}", parse_math=False)
    axes.set_xlabel("Share of customers")
    axes.legend()


def _draw_confusion(confusion: ClassConfusion, axes: Axes) -> None:
    """Draw each actual class as a row, shaded by the share of its customers in each predicted class."""
    matrix = np.array(confusion.matrix, dtype=float)
    totals = matrix.sum(axis=1, keepdims=True)
    image = axes.imshow(matrix / np.where(totals, totals, np.nan), cmap="Blues", vmin=0, vmax=1)
    axes.figure.colorbar(image, ax=axes, format=PercentFormatter(1), label="Share of the actual class")
    _label_bars(axes, confusion.labels)
    labels = [label.get_text() for label in axes.get_yticklabels()]
    axes.set_xticks(range(len(labels)), labels, parse_math=False, rotation=90)
    axes.set(title="Confusion matrix", xlabel="Predicted", ylabel="Actual")


def _label_bars(axes: Axes, labels: Sequence[str]) -> None:
    """Label horizontal bars from the top down. A label is the user's text, so `$` must not start a formula."""
    axes.set_yticks(range(len(labels)), [label[:_MAX_LABEL_LENGTH] for label in labels], parse_math=False)
    axes.yaxis.set_inverted(True)
