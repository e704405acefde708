"""The result of `compare`, with its tables, charts and report."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from monitor.core.files import write_atomically
from monitor.errors import UsageError
from monitor.schemas.report import ReportData
from monitor.schemas.result import Alert, Diagnosis, Note, ResultDocument, Status

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_DTYPES = {"text": "string", "flag": "boolean", "integer": "Int64"}


@dataclass(frozen=True)
class Verdict:
    """The result of `compare`. A notebook displays its status, metrics, charts, drift and segments.

    Attributes
    ----------
    status : str
        "green", "amber", "red", or "pending" if the outcomes are missing or too few.
    headline : str
        A summary of the result.
    alerts : list of Alert
        The alerts, each with a `level`, a `check` and a `message`.
    notes : list of Note
        The findings that do not set the status.
    diagnosis : Diagnosis
        The `finding`, the `recommendation` and the likely `causes`.
    metrics, deciles, drift, segments : pandas.DataFrame
        The entries of `tables` with these names.
    tables : dict of str to pandas.DataFrame
        The tables of `monitor export`, by name.
    result : ResultDocument
        The full result, in the structure of result.json.

    Examples
    --------
    >>> import monitor
    >>> baseline = monitor.evaluate([0, 0, 0, 1, 0, 1] * 200, [0.1, 0.2, 0.3, 0.4, 0.5, 0.6] * 200)
    >>> verdict = monitor.compare(baseline, baseline, checks={"ks": {"floor": 0.9}})
    >>> [(alert.level, alert.check) for alert in verdict.alerts]
    [('red', 'ks')]
    """

    result: ResultDocument

    @property
    def status(self) -> Status:
        return self.result.status

    @property
    def headline(self) -> str:
        return self.result.headline

    @property
    def alerts(self) -> list[Alert]:
        return list(self.result.alerts)

    @property
    def notes(self) -> list[Note]:
        return list(self.result.notes)

    @property
    def diagnosis(self) -> Diagnosis:
        return self.result.diagnosis

    @property
    def metrics(self) -> "pd.DataFrame":
        return self.tables["metrics"]

    @property
    def deciles(self) -> "pd.DataFrame":
        return self.tables["deciles"]

    @property
    def drift(self) -> "pd.DataFrame":
        return self.tables["drift"]

    @property
    def segments(self) -> "pd.DataFrame":
        return self.tables["segments"]

    @cached_property
    def tables(self) -> "dict[str, pd.DataFrame]":
        from monitor.reporting.export_tables import list_table_names

        # The summary has the period's start date, which a comparison lacks.
        return {name: self._build_dataframe(name) for name in list_table_names() if name != "summary"}

    def plot(self, chart: str | None = None, *, column: str | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw a chart with matplotlib.

        Parameters
        ----------
        chart : str, optional
            "drift" or "distribution"; with outcomes, "gains", "lift", "ks", "event_rate", "roc" or
            "precision_recall"; and where the report has them, "calibration", "profit", "actual_vs_predicted" or
            "confusion". By default the task's main chart, or "drift" without outcomes.
        column : str, optional
            The feature that "distribution" shows. By default the score.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default those of a new pyplot figure.

        Returns
        -------
        matplotlib.axes.Axes

        Raises
        ------
        MonitorError
            If this result has no such chart or column.
        """
        from monitor.reporting.plotting import plot_result

        return plot_result(self.result, chart, column, ax)

    def to_html(self, path: str | PathLike[str] | None = None) -> str | None:
        """Write the self-contained report of `Monitor.run` to `path`. Without `path`, return it as a string."""
        from monitor.reporting.html import render_report

        if not isinstance(path, str | PathLike | None):
            raise UsageError(f"path must be a str or a Path; got {type(path).__name__}.")
        report = render_report(ReportData(self.result))
        if path is None:
            return report
        write_atomically(Path(path).expanduser().absolute(), report)
        return None

    def _build_dataframe(self, name: str) -> "pd.DataFrame":
        import pandas as pd

        from monitor.reporting.export_tables import build_export_table

        table = build_export_table(name, [self.result])
        dtypes = {column: _DTYPES.get(column_type, "float64") for column, column_type in table.columns.items()}
        return pd.DataFrame(table.rows, columns=list(dtypes)).astype(dtypes).drop(columns=["model", "period"])

    def __repr__(self) -> str:
        return f"Verdict(status={self.status!r}, alerts={len(self.alerts)}, headline={self.headline!r})"

    def _repr_html_(self) -> str:
        from monitor.reporting.notebook import render_result

        return render_result(self.result)
