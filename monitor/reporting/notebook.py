"""Renders the HTML fragments that a notebook displays."""

from collections.abc import Sequence

from monitor.metrics import METRICS
from monitor.reporting import chart_catalog, sections, text_tables
from monitor.reporting.templating import render_template
from monitor.schemas.result import Note, ResultDocument
from monitor.schemas.sample import SampleMetrics


def render_sample(sample: SampleMetrics, notes: Sequence[Note]) -> str:
    return render_template("notebook.html", result=None, tables=text_tables.build_sample_tables(sample), notes=notes)


def render_result(result: ResultDocument) -> str:
    charts = list(chart_catalog.build_charts(result).values())
    return render_template("notebook.html", result=result, charts=charts, sections=sections, METRICS=METRICS)
