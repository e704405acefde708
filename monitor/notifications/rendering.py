"""Renders the updates of one or several models as a subject, plain text and an HTML mail with reports attached."""

import functools
import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from email.message import EmailMessage
from email.policy import SMTP

from monitor.core.formatting import format_list, format_quantity
from monitor.core.periods import format_period
from monitor.errors import format_stack_trace
from monitor.metrics import METRICS
from monitor.notifications import wording
from monitor.notifications.message import RenderedMessage
from monitor.notifications.updates import ModelUpdate
from monitor.reporting import charts
from monitor.reporting.html import render_report
from monitor.reporting.sections import get_metric_label
from monitor.reporting.templating import format_reason, render_template, strip_status
from monitor.schemas.report import ReportData
from monitor.schemas.result import SEVERITY

log = logging.getLogger("monitor")

_CHART_CONTENT_ID = "trend@stability-monitor"
_MAX_SUBJECT_LENGTH = 160
# Encoding adds about a third, which leaves a message well below the 10 MB at which many servers reject it.
MAX_ATTACHMENT_BYTES = 3_000_000
# Gmail clips an HTML body at about 102 KB. A digest gives only the name and status of further models.
MAX_DETAILED_MODELS = 30

# The context of every template.
_HELPERS = {"METRICS": METRICS, "get_metric_label": get_metric_label, "wording": wording}


def render_message(updates: Sequence[ModelUpdate]) -> RenderedMessage:
    """Render one model's update in full, or those of several models as a digest."""
    return _render_digest(updates) if updates[1:] else _render_update(updates[0])


def _render_update(update: ModelUpdate) -> RenderedMessage:
    report, status = update.notification.report, update.state.status
    context = {**_HELPERS, "update": update, "report": report, "result": report.result if report else None}
    text = render_template("mail.txt", **context)
    periods = _format_periods(update)
    suffix = f" [{periods}]" if periods else ""
    return RenderedMessage(
        subject=_truncate_text(f"{update.model} {_format_state(update)}", _MAX_SUBJECT_LENGTH - len(suffix)) + suffix,
        text=text,
        status=status,
        build_email=functools.partial(_build_email, text, "mail.html", context, update.reports, update),
        short_title=f"{update.model} {periods} {status}",
    )


def _render_digest(updates: Sequence[ModelUpdate]) -> RenderedMessage:
    updates = sorted(updates, key=lambda update: (-SEVERITY[update.state.status], update.model.casefold()))
    status, counts = updates[0].state.status, Counter(update.state.status for update in updates)
    totals = ", ".join(f"{count:,} {name.title()}" for name, count in counts.items())
    summary = f"{format_quantity(len(updates), 'model')}: {totals}"
    worst = [update.model for update in updates if update.state.status == status]
    subject = f"{summary}. {status.title()}: {format_list(worst, 3)}" if status in ("amber", "red") else summary
    context = {
        **_HELPERS,
        "status": status,
        "summary": summary,
        "detailed": updates[:MAX_DETAILED_MODELS],
        "remaining": {
            name: [update.model for update in updates[MAX_DETAILED_MODELS:] if update.state.status == name]
            for name in counts
        },
    }
    text = render_template("mail_digest.txt", **context)
    reports = [report for update in updates for report in update.reports[:1]]
    return RenderedMessage(
        subject=_truncate_text(subject, _MAX_SUBJECT_LENGTH),
        text=text,
        status=status,
        build_email=functools.partial(_build_email, text, "mail_digest.html", context, reports),
        short_title=f"digest {status}",
    )


def _format_state(update: ModelUpdate) -> str:
    """Return the subject after the model's name: the state, and then the most important thing that is new."""
    state, notification = update.state, update.notification
    status_clause = state.summary.partition(";")[0]
    if problem := notification.leading_problem:
        other_count = len(notification.problems) - 1
        label = "" if problem.level == state.status else f"; new {problem.level} problem"
        return f"{status_clause}{label}: {problem.message}{f' (and {other_count} more)' if other_count else ''}"
    assert notification.report is not None
    result = notification.report.result
    if result.status == state.status != "pending":
        return f"{status_clause}: {strip_status(result.headline)}"
    if result.status in ("amber", "red") and SEVERITY[result.status] > SEVERITY[state.status]:
        return f"{status_clause}; {format_period(result.period)} was {result.headline}"
    # The headline of a period that is better than the state would read as a recovery.
    if result.outcomes == "complete":
        return f"{status_clause}: {format_reason(state)}"
    return state.summary.removesuffix(".")


def _format_periods(update: ModelUpdate) -> str:
    """Return the labels of the periods that the message reports; "" if it has only problems."""
    reported = (report.result.period for report in update.reports)
    periods = sorted({*reported, *(status.period for status in update.notification.others)})
    return f"{periods[0]} to {periods[-1]}" if periods[2:] else ", ".join(periods)


def _truncate_text(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"


def _build_email(
    text: str,
    template: str,
    context: Mapping[str, object],
    reports: Sequence[ReportData],
    charted: ModelUpdate | None = None,
) -> EmailMessage:
    attachments, image = _render_attachments(reports), _render_chart(charted) if charted else None
    html = render_template(
        template,
        **context,
        chart_id=_CHART_CONTENT_ID if image else None,
        attached_count=len(attachments),
        omitted_count=len(reports) - len(attachments),
    )
    # Not every relay supports 8BITMIME.
    message = EmailMessage(policy=SMTP.clone(cte_type="7bit"))
    message.set_content(text)
    message.add_alternative(html, subtype="html")
    if image:
        html_part = message.get_body(("html",))
        assert isinstance(html_part, EmailMessage)
        html_part.add_related(
            image, "image", "png", cid=f"<{_CHART_CONTENT_ID}>", disposition="inline", filename="trend.png"
        )
    for name, content in attachments.items():
        message.add_attachment(content, subtype="html", filename=name)
    return message


def _render_chart(update: ModelUpdate) -> bytes | None:
    report, result = update.notification.report, update.tabulated_result
    if report is None or result is None:
        return None
    from monitor.reporting.png import render_png

    trend_charts = charts.build_trend_charts(report.trend, with_estimates=result.outcomes != "complete")
    return render_png(trend_charts[:2]) if trend_charts else None


def _render_attachments(reports: Sequence[ReportData]) -> dict[str, str]:
    """Return the first report and as many of the next as fit in `MAX_ATTACHMENT_BYTES`, by file name."""
    attachments: dict[str, str] = {}
    byte_count = 0
    for report in reports[:MAX_DETAILED_MODELS]:
        try:
            content = render_report(report)
        except Exception as error:
            # One model's report must not hold back a digest. The run reports its own failure to write that report.
            log.error("%s: a report could not be attached: %s", report.result.model, format_stack_trace(error))
            continue
        byte_count += len(content.encode())
        if attachments and byte_count > MAX_ATTACHMENT_BYTES:
            break
        attachments[f"{report.result.model}-{report.result.period}.html"] = content
    return attachments
