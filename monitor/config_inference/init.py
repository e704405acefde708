"""Generation of a config file from a model's data files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from monitor.config import Config, ModelConfig, validate_section
from monitor.config.writing import format_relative_path, format_toml_value
from monitor.config_inference import columns, scorecard
from monitor.config_inference.files import ROLES, locate_sources
from monitor.config_inference.guesses import Guesses
from monitor.config_inference.horizons import ArrivalEvidence, guess_horizons
from monitor.config_inference.inspector import TableInspector
from monitor.config_inference.names import derive_identifier
from monitor.config_inference.outcomes import guess_outcomes_list
from monitor.config_inference.periods import guess_periods
from monitor.config_inference.scored_sample import build_file_inspector, infer_sample_settings
from monitor.core.bins import normalize_name
from monitor.core.files import DEFAULT_CONFIG, write_atomically
from monitor.core.progress import ProgressCallback
from monitor.core.urls import require_local_path
from monitor.errors import UsageError
from monitor.reporting.templating import render_template
from monitor.sources.files import FileSource


@dataclass(frozen=True)
class InferredConfig:
    """The result of `init`.

    Attributes
    ----------
    path : Path
        The config file.
    model : str
        The model's name.
    settings : dict
        The model's settings, as written to the file.
    reasons : dict of str to str
        The reason for each setting that was guessed.
    """

    path: Path
    model: str
    settings: dict[str, Any]
    reasons: dict[str, str]


def init(
    folder: str | Path = ".",
    *,
    config: str | Path = DEFAULT_CONFIG,
    model: str | None = None,
    force: bool = False,
    progress: ProgressCallback = lambda message: None,
    **settings: Any,
) -> InferredConfig:
    r"""Infer a model's settings from its data files, and write a commented config.

    Parameters
    ----------
    folder : str or Path, default "."
        The directory to search for data files, to a depth of four subdirectories.
    config : str or Path, default "config/monitor.toml"
        The config file to write.
    model : str, optional
        The model's name. By default, it is derived from the name of the outcome column.
    force : bool, default False
        Whether to overwrite an existing config.
    progress : callable, optional
        Called with a description of each step.
    **settings
        Model settings, as in the config, which are used instead of guesses. Each of `test`, `train`, `validation`,
        `periods` and `outcomes` is one path or pattern, relative to the working directory.

    Returns
    -------
    InferredConfig
        The config's `path`, the `model` name, the `settings` and the `reasons` for those that were guessed.

    Raises
    ------
    MonitorError
        If a file is unusable, or a setting is invalid or ambiguous. Nothing is written, and for an ambiguous setting
        the message names the option that resolves it.

    Examples
    --------
    >>> from pathlib import Path
    >>> import monitor
    >>> _ = Path("test.csv").write_text("prob,churn\n" + "0.1,0\n0.2,0\n0.3,1\n0.4,0\n0.8,1\n" * 20)
    >>> inferred = monitor.init(config="monitor.toml")
    >>> inferred.settings["score"], inferred.reasons["score"]
    ('prob', 'by its name')
    """
    require_local_path(folder)
    directory, config_path = Path(folder).expanduser().absolute(), Path(config).expanduser()
    if config_path.exists() and not force:
        raise UsageError(f"{config_path} already exists. Name another file with --config, or replace it with --force.")
    if not directory.is_dir():
        raise UsageError(f"{directory} is not a directory. Name the directory that contains your data files.")
    settings = {key: value for key, value in settings.items() if value is not None}
    if "event" in settings:
        settings["event"] = str(settings["event"])
    locations = locate_sources(directory.resolve(), {role: settings.pop(role) for role in ROLES if role in settings})

    guesses = Guesses(settings)
    _guess_settings(guesses, {role: location.list_files() for role, location in locations.items()}, progress)
    for role, location in locations.items():
        patterns = [format_relative_path(pattern, config_path) for pattern in location.patterns]
        guesses.set_value(role, patterns[0] if len(patterns) == 1 else patterns, location.reason)
    model_name = model or derive_identifier(guesses.settings["outcome"])
    validate_section(Config, {"models": {model_name: guesses.settings}}, "init")

    reasons = {key: reason for key, reason in guesses.reasons.items() if reason}
    inferred = InferredConfig(config_path, model_name, guesses.get_settings(ModelConfig.model_fields), reasons)
    # The store and reports go next to a directory named config, not inside it.
    output_prefix = "../" if config_path.absolute().parent.name == "config" else ""
    text = render_template(
        "init.toml", inferred=inferred, task=guesses.task, output_prefix=output_prefix, format_toml=format_toml_value
    )
    write_atomically(config_path, text)
    return inferred


def _guess_settings(
    guesses: Guesses, files_by_role: Mapping[str, Sequence[FileSource]], progress: ProgressCallback
) -> None:
    """Guess every setting except the sources, from the test sample, the newest period and the outcomes files."""

    inspect_file = build_file_inspector(guesses, progress)
    test_file, period_files = files_by_role["test"][0], files_by_role["periods"]
    has_outcome_files = "outcomes" in files_by_role
    headers_by_role = {
        role: inspect_file(files_by_role[role][-1], TableInspector.get_normalized_names)
        for role in ("periods", "outcomes")
        if files_by_role.get(role)
    }
    period_columns = headers_by_role.get("periods", set())

    def inspect_test_sample(test: TableInspector) -> None:
        infer_sample_settings(guesses, test, period_columns)
        columns.guess_id(guesses, test, list(headers_by_role.values()), is_required=has_outcome_files)
        columns.guess_fold(guesses, test)
        scorecard.guess_version_column(guesses, test, period_columns)
        scorecard.guess_eligible(guesses, test, period_columns)
        if guesses.task.has_events:
            scorecard.guess_probability(guesses, test, period_columns)
            scorecard.guess_grade(guesses, test, period_columns)
        if test.detect_decimal_marks() == {","}:
            guesses.set_default("decimal", ",", "from the test sample's numbers")
        evidence = ArrivalEvidence(headers_by_role.get("outcomes"))
        if period_files:
            evidence = inspect_file(period_files[-1], partial(_inspect_newest_period, guesses, period_files, evidence))
            if "eligible" not in guesses.settings:
                # A test sample often has eligible customers only, and the oldest period is likeliest to have outcomes.
                inspect_file(period_files[0], lambda oldest: scorecard.guess_eligible(guesses, oldest, period_columns))
        if guesses.task.has_events:
            guess_horizons(guesses, test, evidence)

    inspect_file(test_file, inspect_test_sample)
    if guesses.task.has_events and has_outcome_files:
        guess_outcomes_list(guesses, files_by_role["outcomes"], inspect_file)


def _inspect_newest_period(
    guesses: Guesses, period_files: Sequence[FileSource], evidence: ArrivalEvidence, newest: TableInspector
) -> ArrivalEvidence:
    """Guess the settings of the periods, and return `evidence` with what the newest one shows."""
    model = guesses.build_config(["task", "score", "outcome", "predicted_label"])
    for name in filter(None, (*model.score_columns, model.predicted_label)):
        newest.table.require_column(name)
    labels = guess_periods(guesses, period_files, newest)
    if guesses.is_guessed("decimal") and "." in newest.detect_decimal_marks():
        # The files use different decimal marks, so the mark must be detected per file.
        guesses.remove_guess("decimal")
    if not labels or not newest.count_rows():
        return evidence
    filled = {normalize_name(name) for name, profile in newest.columns.items() if profile.value_count}
    return replace(evidence, newest_period=labels[-1], filled_columns=filled)
