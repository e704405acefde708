"""Evaluation of one file, with inference of the columns that the caller does not name."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from monitor.api.evaluation import METRIC_SETTINGS, Evaluation, validate_keywords
from monitor.api.file_evaluation import PARSE_SETTINGS, evaluate_source
from monitor.config import build_standalone_config
from monitor.config_inference.guesses import Guesses
from monitor.core.urls import require_local_path
from monitor.sources.files import FileSource


def evaluate_file(
    path: str | Path, score: str | None = None, outcome: str | None = None, **settings: Any
) -> Evaluation:
    r"""Compute the metrics of the scores in a file.

    Parameters
    ----------
    path : str or Path
        A file in any format that `Monitor.run` reads.
    score, outcome : str, optional
        The names of the score and outcome columns. If either is omitted, it is inferred as by `init`, together with
        any omitted `task`, `event`, `higher_is`, `predicted_label` and `weight`.
    **settings
        Model settings, as in the config: the columns `weight`, `count` and `predicted_label`; the labels `event` and
        `non_event`; the file's `decimal`, `sheet` and `encoding`; and the settings that `evaluate` accepts.

    Returns
    -------
    Evaluation
        The metrics, decile table and curves.

    Raises
    ------
    MonitorError
        If a setting is invalid or ambiguous, or the file is missing, empty or malformed.

    Examples
    --------
    >>> from pathlib import Path
    >>> import monitor
    >>> _ = Path("scored.csv").write_text("score,churn\n0.1,0\n0.4,0\n0.35,1\n0.8,1\n")
    >>> monitor.evaluate_file("scored.csv", score="score", outcome="churn").metrics["auc"].value
    0.75
    """
    return evaluate_guesses(path, infer_file_settings(path, {**settings, "score": score, "outcome": outcome}))


def infer_file_settings(path: str | Path, settings: Mapping[str, Any]) -> Guesses:
    """Return `settings` without those that are None. If the score or outcome is among those, infer them."""
    require_local_path(path)
    validate_keywords(settings, (*PARSE_SETTINGS, *METRIC_SETTINGS))
    guesses = Guesses({key: value for key, value in settings.items() if value is not None})
    if not guesses.settings.keys() >= {"score", "outcome"}:
        # The inference loads pandas, which an evaluation of named columns does not need.
        from monitor.config_inference.scored_sample import build_file_inspector, infer_sample_settings

        inspect_file = build_file_inspector(guesses, lambda message: None)
        inspect_file(FileSource(str(path), Path(path)), lambda sample: infer_sample_settings(guesses, sample, set()))
    return guesses


def evaluate_guesses(path: str | Path, guesses: Guesses) -> Evaluation:
    return evaluate_source(FileSource(str(path), Path(path)), build_standalone_config(guesses.settings, "evaluate"))
