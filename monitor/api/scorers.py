"""The ranking metrics as scikit-learn scorers."""

from typing import Any

import numpy as np
from sklearn.metrics import make_scorer

from monitor.api.evaluation import evaluate
from monitor.core.bins import normalize_category
from monitor.errors import UsageError
from monitor.sources.values import TRUE_LABELS

_METRIC_NAMES = ("ks", "top_decile_lift", "gini")


def scorer(metric: str, *, event: Any = None) -> Any:
    """Create a scikit-learn scorer for a ranking metric.

    `ks_scorer` and `top_decile_lift_scorer` are predefined with the default `event`.

    Parameters
    ----------
    metric : {"ks", "top_decile_lift", "gini"}
        The metric. Higher values are better.
    event : str, int or bool, optional
        The label of the event. Only lift requires it, and only if the labels are not 0/1, true/false or yes/no.

    Returns
    -------
    callable
        A picklable ``scorer(estimator, X, y, sample_weight=None)``, to pass as ``scoring=``. It uses the estimator's
        `predict_proba`, or else its `decision_function`.

    Raises
    ------
    MonitorError
        If `metric` is unknown. The scorer raises it if `y` does not have two classes or the metric is undefined.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> import monitor
    >>> X, y = [[1], [2], [3], [4]], [0, 1, 0, 1]
    >>> monitor.scorer("gini")(LogisticRegression().fit(X, y), X, y)
    0.5
    """
    if metric not in _METRIC_NAMES:
        raise UsageError(f"metric must be one of {', '.join(_METRIC_NAMES)}; got {metric!r}.")
    response_methods = ("predict_proba", "decision_function")
    return make_scorer(_compute_metric, response_method=response_methods, metric=metric, pos_label=event)


def _compute_metric(
    y_true: Any, y_score: Any, *, metric: str, pos_label: Any = None, sample_weight: Any = None
) -> float:
    outcomes = np.ravel(y_true)
    labels = np.unique(outcomes)
    if len(labels) != 2:
        raise UsageError(f"y must have two classes to compute {metric}; got {len(labels)}.")
    if pos_label is None:
        # scikit-learn then passes the score of the last label. Only lift depends on which label is the event.
        pos_label = labels[-1]
        if metric == "top_decile_lift" and normalize_category(str(pos_label)) not in TRUE_LABELS:
            raise UsageError(
                f"event is required unless the labels are 0/1, true/false or yes/no; got {labels.tolist()}. "
                f'Use monitor.scorer("{metric}", event=...).'
            )
    weights = None if sample_weight is None else np.asarray(sample_weight)
    scores = np.asarray(y_score)
    if scores.dtype.kind != "f":
        # TunedThresholdClassifierCV passes the labels predicted at each threshold, whose order has no meaning.
        scores = scores == pos_label
    estimate = evaluate(outcomes == pos_label, scores, weight=weights).metrics[metric]
    if estimate.value is None:
        raise UsageError(f"{metric} cannot be computed: {estimate.reason}.")
    return estimate.value


ks_scorer = scorer("ks")
top_decile_lift_scorer = scorer("top_decile_lift")
