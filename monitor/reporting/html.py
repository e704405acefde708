"""Renders the HTML pages: a period's report, a model's page and the portfolio page."""

from collections.abc import Sequence
from typing import Any

from monitor.metrics import METRICS
from monitor.reporting import charts, overview, parts, sections, text_tables
from monitor.reporting.templating import render_template
from monitor.schemas.overview import ModelOverview
from monitor.schemas.report import CLASS_METRICS, ReportContext, ReportData
from monitor.tasks import get_task


def render_page(template: str, /, **context: Any) -> str:
    """Render `template` with the modules that the partials and macros of every page use."""
    modules = {"charts": charts, "sections": sections, "tables": text_tables, "overview_sections": overview}
    return render_template(
        template, METRICS=METRICS, CLASS_METRICS=CLASS_METRICS, parts=parts, get_task=get_task, **modules, **context
    )


def render_report(report: ReportData, context: ReportContext | None = None) -> str:
    """Render a period's report. Only with `context` does it link to other files."""
    return render_page(
        "report.html",
        report=report,
        result=report.result,
        trend=report.trend,
        task=get_task(report.result.task),
        context=context,
        fingerprint=context.fingerprint if context else None,
    )


def render_model_page(model_overview: ModelOverview, fingerprint: str) -> str:
    return render_page("model.html", overview=model_overview, fingerprint=fingerprint)


def render_portfolio(overviews: Sequence[ModelOverview], fingerprint: str) -> str:
    ordered = sorted(overviews, key=lambda model_overview: model_overview.sort_key)
    return render_page("index.html", overviews=ordered, fingerprint=fingerprint)
