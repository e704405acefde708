"""The `--json` documents that differ from what the API returns. No error in them quotes data."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from monitor.errors import ErrorText, format_redacted

if TYPE_CHECKING:
    from monitor.api.evaluation import Evaluation
    from monitor.api.setup_check import ProbeResult
    from monitor.schemas.commands import RunSummary


def build_evaluation_document(evaluation: "Evaluation") -> dict[str, object]:
    """Return the keys of a sample in result.json, plus the excluded rows and the notes."""
    sample = evaluation.sample
    return {
        "rows": sample.rows,
        "labelled": sample.labelled,
        "events": sample.events,
        "metrics": sample.metrics,
        "deciles": sample.deciles,
        "ks_cutoff": sample.ks_cutoff,
        "confusion": sample.confusion,
        "curves": sample.curves,
        "effective_rows": sample.effective_rows,
        "effective_events": sample.effective_events,
        "zero_actuals": sample.zero_actuals,
        "error_bound": sample.error_bound,
        "classes": sample.classes,
        "set_aside": evaluation.account.set_aside,
        "notes": evaluation.notes,
    }


def redact_run_summary(summary: "RunSummary") -> "RunSummary":
    results = {
        model: replace(result, errors=tuple(ErrorText(format_redacted(error)) for error in result.errors))
        for model, result in summary.work.items()
    }
    return replace(summary, work=results)


def redact_probes(probes: Iterable["ProbeResult"]) -> list["ProbeResult"]:
    return [replace(probe, detail=format_redacted(probe.detail)) for probe in probes]
