"""Unattended monitoring of the performance and stability of churn, credit and campaign models.

`Monitor` runs the periodic job that a config file describes. `init` writes that file, and `develop` builds a baseline
from a scikit-learn estimator. `evaluate`, `evaluate_file`, `compare` and the scorers need no config. Invalid input
raises `MonitorError`.
"""

import importlib
from typing import TYPE_CHECKING

from monitor.version import VERSION

if TYPE_CHECKING:
    from monitor.api.comparison import compare as compare
    from monitor.api.demo import demo as demo
    from monitor.api.evaluation import Evaluation as Evaluation
    from monitor.api.evaluation import evaluate as evaluate
    from monitor.api.monitor import Monitor as Monitor
    from monitor.api.scorers import ks_scorer as ks_scorer
    from monitor.api.scorers import scorer as scorer
    from monitor.api.scorers import top_decile_lift_scorer as top_decile_lift_scorer
    from monitor.api.verdict import Verdict as Verdict
    from monitor.config_inference.file_evaluation import evaluate_file as evaluate_file
    from monitor.config_inference.init import init as init
    from monitor.development.develop import develop as develop
    from monitor.development.result import Development as Development
    from monitor.errors import MonitorError as MonitorError

__version__ = VERSION

# Each name is imported on first use, so that the command line starts without numpy.
_EXPORTS = {
    "monitor.api.comparison": ("compare",),
    "monitor.api.demo": ("demo",),
    "monitor.api.evaluation": ("Evaluation", "evaluate"),
    "monitor.api.monitor": ("Monitor",),
    "monitor.api.scorers": ("ks_scorer", "scorer", "top_decile_lift_scorer"),
    "monitor.api.verdict": ("Verdict",),
    "monitor.config_inference.file_evaluation": ("evaluate_file",),
    "monitor.config_inference.init": ("init",),
    "monitor.development.develop": ("develop",),
    "monitor.development.result": ("Development",),
    "monitor.errors": ("MonitorError",),
}
_MODULES_BY_NAME = {name: module for module, names in _EXPORTS.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_MODULES_BY_NAME)

    def __getattr__(name: str) -> object:
        if name not in _MODULES_BY_NAME:
            raise AttributeError(f"module 'monitor' has no attribute {name!r}")
        globals()[name] = value = getattr(importlib.import_module(_MODULES_BY_NAME[name]), name)
        return value

    def __dir__() -> list[str]:
        return __all__
