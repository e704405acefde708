"""The months of a scenario, which end with the last whole one so that its outcome windows are right on any day."""

from datetime import date

from dateutil.relativedelta import relativedelta

from monitor.core.periods import get_period


def list_past_months(today: date, month_count: int) -> list[str]:
    """Return the `month_count` months before that of `today`, oldest first."""
    return [get_period(today - relativedelta(months=age), "month") for age in range(month_count, 0, -1)]
