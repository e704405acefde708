"""The files in the reports directory."""

from pathlib import Path

from monitor.config import Config
from monitor.core.files import remove_files
from monitor.core.serialization import to_json
from monitor.schemas.report import ReportContext, ReportData

REPORT_FILE, RESULT_FILE = "report.html", "result.json"
# Written by `monitor report` only, and never deleted. Each names the revision that it shows.
WORKBOOK_FILE, PDF_FILE = "report.xlsx", "report.pdf"
# A page holds the fingerprint of its inputs within this many bytes of its start.
_FINGERPRINT_SEARCH_BYTES = 128


def get_index_path(config: Config) -> Path:
    return config.resolve_path(config.reports) / "index.html"


def get_model_page_path(config: Config, model: str) -> Path:
    return config.resolve_path(config.reports) / model / "index.html"


def get_report_directory(config: Config, model: str, period: str) -> Path:
    return config.resolve_path(config.reports) / model / period


def render_report_files(report: ReportData, context: ReportContext | None = None) -> dict[str, bytes]:
    """Return the content of the files that a run writes for a period, by file name.

    With `context`, the report links to its neighbours in the reports directory.
    """
    from monitor.reporting.html import render_report

    return {
        REPORT_FILE: render_report(report, context).encode(),
        RESULT_FILE: to_json(report.result, indent=1).encode(),
    }


def list_stale_report_files(directory: Path, context: ReportContext, is_published: bool) -> list[str]:
    """Return the names of the period's files to write. A change of `context` alone leaves result.json as it is."""
    is_current = {
        REPORT_FILE: has_fingerprint(directory / REPORT_FILE, context.fingerprint),
        RESULT_FILE: (directory / RESULT_FILE).is_file(),
    }
    return [name for name in is_current if not (is_published and is_current[name])]


def has_fingerprint(path: Path, fingerprint: str) -> bool:
    """Return whether the page at `path` can be read, and was rendered from the inputs with this `fingerprint`."""
    try:
        with path.open("rb") as file:
            return fingerprint.encode() in file.read(_FINGERPRINT_SEARCH_BYTES)
    except OSError:
        return False


def remove_report_files(directory: Path) -> None:
    remove_files(directory / REPORT_FILE, directory / RESULT_FILE)
