"""The report's charts of a single period, by the names that `Verdict.plot` accepts."""

from monitor.reporting import charts
from monitor.reporting.chart_layout import Chart
from monitor.schemas.result import ResultDocument
from monitor.schemas.sample import RegressionDecile

# In the order of `charts.build_curve_charts`.
_CURVE_NAMES = ("gains", "lift", "ks", "event_rate", "roc", "precision_recall")
CHART_NAMES = (*_CURVE_NAMES, "actual_vs_predicted", "calibration", "profit")


def build_charts(result: ResultDocument) -> dict[str, Chart]:
    """Return the charts that `result` has data for. All of them need the period's outcomes."""
    period, test = result.samples["period"], result.samples["test"]
    charts_by_name: dict[str, Chart] = {}
    if period.curves:
        charts_by_name |= zip(_CURVE_NAMES, charts.build_curve_charts(period, test), strict=True)
    if any(isinstance(decile, RegressionDecile) for decile in period.deciles):
        charts_by_name["actual_vs_predicted"] = charts.build_actual_vs_predicted_chart(period, test)
    if result.calibration and result.calibration.bands:
        charts_by_name["calibration"] = charts.build_reliability_chart(result.calibration, result.baseline.calibration)
    if result.profit:
        charts_by_name["profit"] = charts.build_profit_chart(result.profit)
    return charts_by_name
