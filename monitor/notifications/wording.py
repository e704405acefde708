"""The phrases that the HTML and the plain text of a message share."""

from collections.abc import Mapping

from monitor.core.formatting import capitalize_first, format_approximate, format_change, format_percent, format_quantity
from monitor.core.periods import format_period
from monitor.metrics import METRICS
from monitor.notifications.updates import ModelUpdate
from monitor.reporting.parts import list_outcomes, list_own_windows
from monitor.reporting.sections import describe_treatment_effect
from monitor.reporting.templating import format_money, format_reason
from monitor.schemas.result import MetricComparison, ResultDocument


def describe_headline(update: ModelUpdate) -> str:
    """Return the reason for the model's state as a sentence. A name that starts it keeps its case."""
    reason = format_reason(update.state)
    findings = update.headline_result.alerts if update.headline_result else [update.headline_problem]
    starts_with_name = any(alert and alert.subject and reason.startswith(alert.subject) for alert in findings)
    return f"{reason if starts_with_name else capitalize_first(reason)}."


def describe_loss(result: ResultDocument) -> str:
    assert result.loss is not None
    amount = format_money(format_approximate(result.loss.value or 0), result.settings.get("currency"))
    return f"{amount} of campaign profit in {format_period(result.period)}"


def describe_period(result: ResultDocument) -> str:
    customers = format_quantity(result.samples["period"].rows, "customer")
    version = f" · version {result.model_version}" if result.model_version else ""
    return f"{format_period(result.period)}{version} · {customers} · outcomes {result.outcomes}"


def describe_period_advice(update: ModelUpdate, result: ResultDocument) -> str:
    """Return what a period adds to the state's own diagnosis, where the state comes from elsewhere."""
    if not result.alerts:
        is_alerting = update.state.status in ("amber", "red")
        return f"This does not end the model's {update.state.status} status." if is_alerting else ""
    stated = (update.recommendation, update.headline_result.diagnosis.finding if update.headline_result else "")
    return " ".join(text for text in (result.diagnosis.finding, result.diagnosis.recommendation) if text not in stated)


def list_part_lines(result: ResultDocument) -> list[tuple[str, str]]:
    """Return a labelled line for each part of `result` that has figures, beyond those of its own outcome."""
    names = [name for name, comparison in result.changes.items() if comparison.reading]

    def describe_changes(changes: Mapping[str, MetricComparison]) -> str:
        known = ((METRICS[name], changes[name]) for name in names if changes[name].value is not None)
        return ", ".join(
            f"{metric.label} {metric.format_value(each.value)} ({format_change(each.change)})" for metric, each in known
        )

    outcomes = list_outcomes(result)
    lines = [(each.label, describe_changes(result.horizons[each.horizon].changes)) for each in outcomes if each.horizon]
    lines += [(f"Version {label}", describe_changes(each.changes)) for label, each in result.other_versions.items()]
    for _, outcome, window in list_own_windows(result, outcomes):
        if len(window.periods) == 1:
            continue  # Its figures are the period's own.
        label = f"{window.label}{'' if window.is_complete else ', incomplete'}"
        lines.append((f"{label}, {outcome.label}" if result.horizons else label, describe_changes(window.changes)))
    if (test := result.probability) and test.observed is not None:
        lines.append(
            (
                "Probability",
                f"{format_percent(test.predicted, 2)} predicted, {format_percent(test.observed, 2)} observed",
            )
        )
    if rate := result.approval_rate:
        baseline = "" if rate.baseline is None else f" (baseline {format_percent(rate.baseline)})"
        lines.append(("Approval rate", f"{format_percent(rate.value)}{baseline}"))
    if result.treatment_effects:
        lines.append(("Campaign effect", describe_treatment_effect(result)))
    return [(label, text) for label, text in lines if text]


def list_digest_lines(update: ModelUpdate) -> list[tuple[str, str]]:
    """Return the labelled lines that follow a model's state in a digest."""
    lines = [("Why", describe_headline(update))]
    if update.state.status in ("amber", "red") and update.recommendation:
        lines.append(("What to do", update.recommendation))
    if update.headline_result and update.headline_result.loss:
        lines.append(("What it costs", f"About {describe_loss(update.headline_result)}."))
    results = [report.result for report in update.reports if report.result.period != update.state.headline_period]
    news = [problem.sentence for problem in update.other_problems]
    news += [f"{format_period(result.period)} is {result.headline}." for result in results if result.alerts]
    return [*lines, ("Also new", " ".join(news))] if news else lines
