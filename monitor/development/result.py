"""The result of `develop`, and its export as baseline files and a config."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from monitor.api.evaluation import Evaluation
from monitor.config import Config, validate_section
from monitor.config.writing import format_relative_path, format_toml_value
from monitor.core.files import write_atomically
from monitor.development.samples import DevelopmentData, ScoredSample
from monitor.development.splitting import ValidationMethod
from monitor.errors import UsageError


@dataclass(frozen=True)
class Development:
    """A fitted model and its out-of-sample performance, as returned by `develop`.

    Attributes
    ----------
    method : str
        The validation method.
    model : estimator
        The final fitted model.
    test, train : Evaluation
        The metrics of the held-out scores, and of the final model on its training rows.
    validation : Evaluation or None
        The metrics of the validation sample; None unless `method` is "train-validation-test".
    folds : pandas.DataFrame
        The key metrics of each fold or bootstrap round; empty for the other methods.
    spread : pandas.DataFrame
        The mean, standard deviation, minimum and maximum of each column of `folds`.
    scores : pandas.Series
        The test sample's scores, indexed by position in `X`. A multiclass model's probabilities are a DataFrame.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.linear_model import LogisticRegression
    >>> import monitor
    >>> X, y = make_classification(200, random_state=0)
    >>> development = monitor.develop(LogisticRegression(), X, y, method="k-fold", folds=3)
    >>> len(development.folds), list(development.spread)
    (3, ['mean', 'std', 'min', 'max'])
    """

    method: ValidationMethod
    model: Any
    test: Evaluation
    train: Evaluation
    validation: Evaluation | None
    folds: pd.DataFrame
    _data: DevelopmentData
    _samples: dict[str, ScoredSample]  # by role: "test", "train" and optionally "validation"

    @property
    def spread(self) -> pd.DataFrame:
        return self.folds if self.folds.empty else self.folds.agg(["mean", "std", "min", "max"]).T

    @property
    def scores(self) -> "pd.Series[Any] | pd.DataFrame":
        sample = self._samples["test"]
        if sample.scores.ndim > 1:
            return pd.DataFrame(sample.scores, sample.indices, list(self._data.classes))
        return pd.Series(self._data.get_scores(sample), sample.indices, name="score")

    def save(
        self,
        folder: str | Path,
        *,
        model: str = "model",
        periods: str | Path | None = None,
        force: bool = False,
        **column_names: str,
    ) -> Path:
        """Write the samples as CSV files, with a monitor.toml that uses them as the baseline.

        If `X` was a DataFrame, its columns are written as features.

        Parameters
        ----------
        folder : str or Path
            The output directory.
        model : str, default "model"
            The model's name in the config.
        periods : str or Path, optional
            The path or pattern of the period files. By default, ``periods/*`` in the output directory.
        force : bool, default False
            Whether to overwrite existing files.
        **column_names : str
            The headers of the `score`, `outcome`, `id`, `weight` and `fold` columns, as in the period files.

        Returns
        -------
        Path
            The path of the config.

        Raises
        ------
        MonitorError
            If a name is invalid, or a file exists and `force` is false. No file is written in either case.

        Examples
        --------
        >>> from sklearn.datasets import make_classification
        >>> from sklearn.linear_model import LogisticRegression
        >>> import monitor
        >>> development = monitor.develop(LogisticRegression(), *make_classification(200, random_state=0))
        >>> development.save("baseline", model="churn", outcome="churn").as_posix()
        'baseline/monitor.toml'
        """
        directory = Path(folder).expanduser()
        config_path = directory / "monitor.toml"
        column_names = self._resolve_column_names(column_names)
        settings: dict[str, Any] = {
            **column_names,
            "score": self._data.name_score_columns(self._samples["test"], column_names["score"]),
            **{role: f"{role}.csv" for role in self._samples},
            "periods": format_relative_path(Path(periods), config_path) if periods else "periods/*",
            **{key: str(value) for key, value in self._data.settings.items()},
        }
        validate_section(Config, {"models": {model: settings}}, "save")

        tables = self._build_tables(column_names)
        contents = {directory / settings[role]: table.to_csv(index=False) for role, table in tables.items()}
        contents[config_path] = self._format_config(model, settings)
        for path in contents:
            if path.exists() and not force:
                raise UsageError(f"{path} already exists. Pass another directory, or force=True to overwrite it.")
        for path, content in contents.items():
            write_atomically(path, content)
        return config_path

    def _resolve_column_names(self, overrides: dict[str, str]) -> dict[str, str]:
        defaults = {"score": "score"} | {key: str(column.name) for key, column in self._data.columns.items()}
        if self._samples["test"].fold_numbers is not None:
            defaults["fold"] = "fold"
        if unknown_keys := sorted(overrides.keys() - defaults.keys()):
            raise UsageError(f"The column to name must be one of {', '.join(defaults)}; got {unknown_keys[0]!r}.")
        return defaults | overrides

    def _build_tables(self, column_names: dict[str, str]) -> dict[str, pd.DataFrame]:
        tables = {role: self._data.build_table(sample, column_names) for role, sample in self._samples.items()}
        if "id" in column_names and np.isin(self._samples["test"].indices, self._samples["train"].indices).any():
            # The final model is fitted on all rows by design, so shared ids must not be reported as leakage.
            del tables["train"][column_names["id"]]
        return tables

    def _format_config(self, model_name: str, settings: dict[str, Any]) -> str:
        lines = [
            f"# Written by monitor.develop ({self.method}). Relative paths start at this file's directory.",
            f"[models.{format_toml_value(model_name)}]",
            *(f"{key} = {format_toml_value(value)}" for key, value in settings.items()),
        ]
        return "\n".join(lines) + "\n"

    def __repr__(self) -> str:
        return f"Development(method={self.method!r}, model={type(self.model).__name__}, {self.test.format_summary()})"

    def _repr_html_(self) -> str:
        return self.test._repr_html_() + ("" if self.folds.empty else self.spread.round(3).to_html())
