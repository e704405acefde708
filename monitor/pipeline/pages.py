"""Keeps the portfolio page and the models' pages current.

Each page holds the fingerprint of its inputs, so a run with nothing new renders none.
"""

import html
import re
from collections.abc import Mapping
from datetime import datetime
from zoneinfo import ZoneInfo

from monitor.config import Config
from monitor.core.files import write_atomically
from monitor.core.periods import format_date
from monitor.core.serialization import compute_digest
from monitor.errors import MonitorError
from monitor.pipeline import publishing
from monitor.pipeline.overview import compute_overview_fingerprint, read_overview
from monitor.store import Store
from monitor.store.lease import StoreLease

# An element of the portfolio page that holds a run time: that of one model, or without a name, the latest of all.
_RUN_TIME_ELEMENT = re.compile(r'(<span class="last-run" data-model="([^"]*)">)[^<]*')


def publish_pages(config: Config, lease: StoreLease) -> dict[str, MonitorError]:
    """Write the pages that are stale or missing, and update the run times on the portfolio page.

    Return the error for each model whose page cannot be written. It does not stop the other pages.
    """
    store, index_path = lease.acquire(), publishing.get_index_path(config)
    fingerprints = {model: compute_overview_fingerprint(config, store, model) for model in config.models}
    index_fingerprint, run_times = compute_digest(fingerprints), _read_run_times(config, store)
    paths = {model: publishing.get_model_page_path(config, model) for model in config.models}
    stale_models = [model for model, path in paths.items() if not publishing.has_fingerprint(path, fingerprints[model])]
    if not stale_models and publishing.has_fingerprint(index_path, index_fingerprint):
        write_atomically(index_path, _insert_run_times(index_path.read_text(encoding="utf-8"), run_times))
        return {}

    # The portfolio page of a single model shows the cost from its result.
    detailed_models = config.models if len(config.models) == 1 else stale_models
    overviews = {
        model: read_overview(config, store, model, with_results=model in detailed_models) for model in config.models
    }
    lease.release()
    from monitor.reporting.html import render_model_page, render_portfolio

    model_pages = {model: render_model_page(overviews[model], fingerprints[model]) for model in stale_models}
    portfolio_page = render_portfolio(list(overviews.values()), index_fingerprint)
    # The store's lock keeps two runs from writing the same temporary file.
    lease.acquire()
    errors = {}
    for model, page in model_pages.items():
        try:
            write_atomically(paths[model], page)
        except MonitorError as error:
            errors[model] = error
    write_atomically(index_path, _insert_run_times(portfolio_page, run_times))
    return errors


def _read_run_times(config: Config, store: Store) -> dict[str, datetime]:
    runs = {model: store.runs.get_last_run(model) for model in config.models}
    return {model: run.started_at.astimezone(ZoneInfo(config.timezone)) for model, run in runs.items() if run}


def _insert_run_times(page: str, run_times: Mapping[str, datetime]) -> str:
    """Fill in the time of the latest run, and the date for each model that was last run on an earlier day."""
    latest = max(run_times.values(), default=None)

    def format_run_time(model: str) -> str:
        if not model:
            return f"Last run {format_date(latest)}, {latest:%H:%M %Z}" if latest else "Not run yet"
        if model not in run_times:
            return "Not run yet"
        return f"Last run {format_date(run_times[model])}" if latest and run_times[model].date() < latest.date() else ""

    return _RUN_TIME_ELEMENT.sub(lambda match: match[1] + format_run_time(html.unescape(match[2])), page)
