"""The pages explain what they show, and keep names legible."""

import shutil
import subprocess
from importlib.util import find_spec

from monitor.reporting.pdf import render_pdf
from monitor.reporting.templating import _get_environment, render_template
from tests.support import require_dependency


def test_portfolio_with_several_tasks_explains_every_metric_and_interval(portfolio):
    page = (portfolio.directory / "reports" / "index.html").read_text()
    assert "<strong>KS</strong> (higher is better)" in page
    assert "<strong>RMSE</strong> (lower is better)" in page
    assert "</svg>95% confidence interval" in (portfolio.directory / "reports/churn/index.html").read_text()


def test_pdf_with_long_model_name_wraps_at_underscores():
    require_dependency(find_spec("weasyprint") and shutil.which("pdftotext"), "weasyprint and poppler-utils")
    name = _get_environment().get_template("macros.html").module.render_wrapping_name("retail_mortgage_behavioural")
    page = f'<style>{render_template("style.css")}</style><p style="width:11em;overflow-wrap:anywhere">{name}</p>'
    output = subprocess.run(["pdftotext", "-", "-"], input=render_pdf(page), capture_output=True, check=True).stdout
    assert output.decode().split()[:2] == ["retail_mortgage_", "behavioural"]
