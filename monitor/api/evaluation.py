"""Evaluation of one in-memory sample, without a config file or a store."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from monitor.api import arrays, counting
from monitor.api.notes import build_notes
from monitor.config import ModelConfig, build_standalone_config
from monitor.core.summary import ScoreCounts
from monitor.errors import UsageError, suggest_closest
from monitor.evaluation.baseline_spec import fit_score_spec, get_metric_options
from monitor.metrics import discrimination
from monitor.metrics.ranking import BINARY_METRICS, Ranking
from monitor.metrics.registry import UndefinedMetricError, list_key_metrics
from monitor.schemas.result import Note
from monitor.schemas.sample import ClassConfusion, MetricEstimate, RowCounts, SampleMetrics
from monitor.tasks import get_task

if TYPE_CHECKING:
    import pandas as pd

METRIC_SETTINGS = ("task", "higher_is", "cutoff", "beta", "depth", "predictors")


class Evaluation:
    """The metrics and tables of one sample, as returned by `evaluate` and `evaluate_file`.

    Attributes
    ----------
    metrics : dict of str to MetricEstimate
        The metrics by name. Each has a `value` and, where available, a 95% confidence interval from `low` to `high`.
        An undefined metric has the `value` None and a `reason`.
    rows : int
        The number of rows used.
    labelled : int
        The number of used rows with a known outcome.
    events : int or None
        The number of events; None for a regression.
    account : RowCounts
        The numbers of rows read and used. `account.set_aside` counts the excluded rows by reason.
    deciles, curves : pandas.DataFrame
        The decile table; and the gains, lift, KS, ROC and precision-recall curves.
    labels : tuple of str
        The classes of a multiclass model; otherwise empty.
    confusion, classes : pandas.DataFrame
        For a multiclass model: the actual against the predicted classes, and each class's metrics against the rest.
        Its `deciles` has the table of each class, named in the column `class`.
    notes : tuple of Note
        Causes of misleading metrics, such as an inverted or two-valued score.
    sample : SampleMetrics
        All metrics and tables, in the structure of result.json.

    Examples
    --------
    >>> import monitor
    >>> evaluation = monitor.evaluate([0, 0, 1, 1, 1], [0.1, 0.4, 0.35, 0.8, None])
    >>> evaluation.rows, evaluation.events, evaluation.account.set_aside
    (4, 2, {'missing score': 1})
    """

    def __init__(
        self,
        model: ModelConfig,
        data: ScoreCounts | Ranking,
        row_counts: RowCounts,
        labels: tuple[str, ...] = (),
        sample: SampleMetrics | None = None,
    ) -> None:
        if sample is not None:
            self.sample = sample  # the counts of a multiclass sample do not determine all of its metrics
        self.labels = labels
        self.model = model
        self.account = row_counts
        self._data = data
        # A Ranking yields the metrics directly, so that tables and curves are computed only on first access.
        self.metrics = BINARY_METRICS.compute(data, data.options) if isinstance(data, Ranking) else self.sample.metrics

    @cached_property
    def counts(self) -> ScoreCounts:
        return counting.convert_to_score_counts(self._data) if isinstance(self._data, Ranking) else self._data

    @cached_property
    def sample(self) -> SampleMetrics:
        has_cutoff_rule = isinstance(self.model.cutoff, str)
        options = fit_score_spec(self.counts, self.model).options if has_cutoff_rule else get_metric_options(self.model)
        return get_task(self.model.task).compute_sample(self.counts, options)

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        return build_notes(self.counts, self.metrics.get("auc"), self.model.higher_is)

    @property
    def rows(self) -> int:
        return self.account.rows_used

    @property
    def labelled(self) -> int:
        return self.account.labelled

    @property
    def events(self) -> int | None:
        return self.sample.events

    @property
    def deciles(self) -> "pd.DataFrame":
        import pandas as pd

        classes = self.sample.classes
        by_class = [{"class": label, **asdict(decile)} for label in classes for decile in classes[label].deciles]
        return pd.DataFrame(by_class or [asdict(decile) for decile in self.sample.deciles])

    @property
    def confusion(self) -> "pd.DataFrame":
        import pandas as pd

        if not isinstance(confusion := self.sample.confusion, ClassConfusion):
            return pd.DataFrame()
        return pd.DataFrame(
            confusion.matrix, pd.Index(self.labels, name="actual"), pd.Index(self.labels, name="predicted")
        )

    @property
    def classes(self) -> "pd.DataFrame":
        import pandas as pd

        rows = {
            label: {"events": sample.events, **{name: sample.get_value(name) for name in sample.metrics}}
            for label, sample in self.sample.classes.items()
        }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("class")

    @property
    def curves(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(asdict(self.sample.curves) if self.sample.curves else {})

    def lift(self, depth: float) -> MetricEstimate:
        """Compute the event rate among the top-ranked rows, divided by the overall event rate.

        Parameters
        ----------
        depth : float
            The share of rows to select, in (0, 1].

        Returns
        -------
        MetricEstimate
            The lift, or the `reason` why it is undefined.

        Raises
        ------
        MonitorError
            If `depth` is out of range, or the task has no events.

        Examples
        --------
        >>> import monitor
        >>> outcome = [0] * 70 + [1, 0, 1] * 10
        >>> round(monitor.evaluate(outcome, range(100)).lift(0.3).value, 2)
        3.33
        """
        if not get_task(self.model.task).has_events:
            raise UsageError(f"lift requires a binary outcome; got task={self.model.task!r}.")
        if not 0 < depth <= 1:
            raise UsageError(f"depth must be in (0, 1], such as 0.2; got {depth}.")
        data = self._data
        ranking = data if isinstance(data, Ranking) else Ranking.from_counts(data, get_metric_options(self.model))
        try:
            return discrimination.compute_lift(ranking, depth)
        except UndefinedMetricError as error:
            return MetricEstimate(None, reason=str(error))

    def format_summary(self) -> str:
        """Format the row count and the defined key metrics, as in "rows=4, ks=0.5"."""
        values = {name: self.metrics[name].value for name in list_key_metrics() if name in self.metrics}
        pairs = (f"{name}={value:.4g}" for name, value in values.items() if value is not None)
        return ", ".join([f"rows={self.rows}", *pairs])

    def __repr__(self) -> str:
        return "\n".join([f"Evaluation({self.format_summary()})", *(f"Note: {note.message}" for note in self.notes)])

    def _repr_html_(self) -> str:
        from monitor.reporting.notebook import render_sample

        return render_sample(self.sample, self.notes)


def evaluate(
    outcome: Any,
    score: Any,
    *,
    weight: Any = None,
    event: Any = None,
    classes: Sequence[Any] | None = None,
    **settings: Any,
) -> Evaluation:
    """Compute the metrics of scores against observed outcomes.

    Parameters
    ----------
    outcome : array-like of shape (n_rows,)
        The observed labels, or amounts for a regression. A missing outcome is unknown, never a non-event.
    score : array-like of shape (n_rows,) or (n_rows, n_classes)
        The model's scores, paired with `outcome` by position. Rows with a missing or infinite score are excluded.
        For ``task="multiclass"``: the predicted labels, or the probabilities as a matrix, DataFrame or dictionary.
    weight : array-like of shape (n_rows,), optional
        Finite, non-negative sample weights. Rows with a missing or zero weight are excluded.
    event : str, int or bool, optional
        The label of the event. Required unless the labels are 0/1, true/false or yes/no.
    classes : sequence, optional
        The classes in the order of the columns of `score`. By default its column names, or else the sorted outcomes.
    **settings
        The model settings `task`, `higher_is`, `cutoff`, `beta`, `depth` and `predictors`, as in the config.

    Returns
    -------
    Evaluation
        The metrics, decile table and curves.

    Raises
    ------
    MonitorError
        If an argument is invalid. The error is also a ValueError.

    See Also
    --------
    evaluate_file : Evaluate a file.
    compare : Compare an evaluation with a baseline.

    Examples
    --------
    >>> import monitor
    >>> evaluation = monitor.evaluate(["stayed", "stayed", "left", "left"], [0.1, 0.4, 0.35, 0.8], event="left")
    >>> evaluation.metrics["auc"].value
    0.75
    """
    validate_keywords(settings, (*METRIC_SETTINGS, "event"))
    event = event.item() if isinstance(event, np.generic) else event
    model = build_standalone_config({**settings, "event": event}, "evaluate")
    arrays.validate_alignment(outcome=outcome, score=score, weight=weight)
    if model.has_classes:
        from monitor.api.class_evaluation import evaluate_classes

        return evaluate_classes(outcome, score, weight, classes, settings)
    if classes is not None:
        raise UsageError(f'classes requires task="multiclass"; got task={model.task!r}.')
    outcomes = arrays.convert_to_vector(outcome, "outcome")
    row_count = len(outcomes)
    scores = arrays.convert_to_floats(arrays.convert_to_vector(score, "score", row_count), "score")
    weights = None if weight is None else arrays.parse_weights(weight, row_count)

    if get_task(model.task).has_events:
        is_event, is_non_event = arrays.parse_classes(outcomes, "outcome", model)
        if weights is None and not isinstance(model.cutoff, str):
            if ranking := counting.build_unweighted_ranking(scores, is_event, is_non_event, get_metric_options(model)):
                row_counts = RowCounts(rows_read=row_count, rows_used=row_count, labelled=row_count)
                return Evaluation(model, ranking, row_counts)
        outcomes = np.where(is_event, 1.0, np.where(is_non_event, 0.0, np.nan))
    else:
        outcomes = arrays.convert_to_floats(outcomes, "outcome")
        arrays.reject_values(outcomes, np.isinf(outcomes), "outcome must be finite")
    return Evaluation(model, *counting.build_score_counts(scores, outcomes, weights))


def validate_keywords(keywords: Iterable[str], supported: Sequence[str]) -> None:
    for keyword in keywords:
        if keyword not in supported:
            raise UsageError(
                f"Unsupported keyword argument {keyword!r}. {suggest_closest(keyword, supported)}"
                f"The supported settings are: {', '.join(supported)}."
            )
