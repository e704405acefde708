"""Selection of the pairs of columns whose association is monitored, on the baseline's test sample."""

from dataclasses import replace

from monitor.engines import aggregation, joint
from monitor.engines.dataset import Dataset
from monitor.metrics.joint import count_independent_rows, list_indicators, measure_association, select_companions
from monitor.schemas.measurement import BaselineSpec, Measurement


def add_companions(dataset: Dataset, spec: BaselineSpec, test: Measurement) -> tuple[BaselineSpec, Measurement]:
    """Return `spec` with its companions, and the measurement `test` of `dataset` with their associations."""
    indicators = list_indicators(None, spec.score, test.score)
    for bins in spec.features:
        indicators += list_indicators(bins.name, bins, test.features[bins.name])
    if len({indicator.feature for indicator in indicators}) < 2:
        return spec, test
    conditions = aggregation.build_conditions(dataset, spec, indicators)
    patterns, weights = joint.sample_patterns(dataset, list(conditions.values()))
    sample_size = count_independent_rows(test.score, test.row_counts)
    pairs = select_companions(indicators, patterns, weights, min(sample_size, joint.MAX_PATTERNS))
    tables = joint.count_pairs(dataset, pairs, conditions)
    associations = tuple(measure_association(table, sample_size) for table in tables.values())
    return replace(spec, companions=pairs), replace(test, associations=associations)
