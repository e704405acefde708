"""Converts an HTML report or pack to PDF."""

from monitor.errors import MonitorError, import_extra
from monitor.reporting.templating import render_template


def render_pdf(html: str) -> bytes:
    try:
        weasyprint = import_extra("weasyprint", "pdf")
    except OSError as error:
        raise MonitorError(
            "A PDF needs the system's Pango library, which cannot be loaded. "
            "On Debian or Ubuntu, run: apt install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0"
        ) from error
    stylesheet = weasyprint.CSS(string=render_template("pdf.css"))
    # The report is self-contained, so file and network URLs are blocked.
    fetcher = weasyprint.URLFetcher(allowed_protocols={"data"})
    return bytes(weasyprint.HTML(string=html, url_fetcher=fetcher).write_pdf(stylesheets=[stylesheet]))
