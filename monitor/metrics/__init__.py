"""Statistics as pure functions of a `Summary`. Nothing in this package performs I/O or reads the clock."""

# Importing a module registers its metrics. Reports list them in this order.
from monitor.metrics import discrimination, multiclass, probability, regression, threshold  # noqa: F401
from monitor.metrics.registry import METRICS, Metric

__all__ = ["METRICS", "Metric"]
