"""Registration and discovery of checks. Importing this module does not load numpy."""

import importlib
import pkgutil
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import get_args

from monitor import checks
from monitor.checks.base import Category, Check, CheckFunction, CheckThresholds, Formatter, InvalidationScope
from monitor.schemas.result import Level
from monitor.tasks.settings import TaskName

CheckFactory = Callable[[], Iterable[Check]]

_FACTORIES_BY_MODULE: defaultdict[str, list[CheckFactory]] = defaultdict(list)


def register_check(
    name: str,
    category: Category,
    thresholds: CheckThresholds,
    formatters: Mapping[str, Formatter],
    *,
    tasks: Collection[TaskName] | None = None,
    invalidates: Collection[InvalidationScope] = (),
    invalidates_from: Level = "amber",
    priority: int = 0,
    uses_score_level: bool = False,
) -> Callable[[CheckFunction], CheckFunction]:
    """Register a function that takes a `CheckContext` and its thresholds, and yields `CheckResult`s.

    A check that yields nothing was not assessed, so its earlier alerts stay open.

    Parameters
    ----------
    name
        The check's key in the config's `checks` and in result.json.
    category
        Decides when the check runs and which advice its alerts get. The module's name must start with it.
    thresholds
        The defaults, which the config overrides.
    formatters
        By result code, a function from the result's `values` to its `Message`.
    tasks
        The tasks that the check applies to; None for all.
    invalidates
        What an alert of this check makes unreliable.
    invalidates_from
        The lowest level at which `invalidates` applies.
    priority
        Among alerts of the same level, those with a higher priority are listed first.
    uses_score_level
        Whether the check compares scores with the baseline's, so that it is skipped for another model version's.
    """

    def register(run: CheckFunction) -> CheckFunction:
        if not run.__module__.startswith(f"{checks.__name__}.{category}"):
            raise ValueError(f"Check {name!r} must be in a module named {category}*; got {run.__module__}.")
        check = Check(
            name,
            category,
            thresholds,
            formatters,
            run,
            tasks,
            invalidates,
            invalidates_from,
            priority,
            uses_score_level,
        )
        _FACTORIES_BY_MODULE[run.__module__].append(lambda: [check])
        return run

    return register


def register_check_factory(factory: CheckFactory) -> CheckFactory:
    """Register a function that derives checks from another registry. It is called on each listing."""
    _FACTORIES_BY_MODULE[factory.__module__].append(factory)
    return factory


def list_checks(category: Category | None = None) -> list[Check]:
    """Return the checks in execution order: by category, then module name, then position in the module.

    With `category`, only the modules of that category are imported.
    """
    module_names = sorted(module.name for module in pkgutil.iter_modules(checks.__path__))
    modules = [
        importlib.import_module(f"{checks.__name__}.{name}") for name in module_names if name.startswith(category or "")
    ]
    found = [check for module in modules for factory in _FACTORIES_BY_MODULE[module.__name__] for check in factory()]
    return sorted(found, key=lambda check: get_args(Category).index(check.category))
