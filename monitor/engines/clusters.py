"""The rows of the customers that occur more than once in a sample."""

import math

from monitor.core.summary import ClusteredRows
from monitor.engines import sql
from monitor.engines.dataset import Dataset

# The expected number of rows that are fetched from each of the two strata of ids, at most.
MAX_STRATUM_ROWS = 50_000
_HASH_DIGITS = 8
# Grouping by id dominates the cost, so a larger sample is first thinned to about this many rows, or as many more as
# keep `_MIN_MINORITY_ROWS` of the rarer class.
MAX_GROUPED_ROWS = 500_000
_MIN_MINORITY_ROWS = 10_000
_THINNING_BUCKETS = 1024


def fetch_clustered_rows(
    dataset: Dataset, row_count: float, minority_count: float, minority_class: int | None
) -> ClusteredRows:
    """Return the labelled rows of the ids that have several; in a large sample, those of a subsample of these ids.

    The subsample depends only on the ids. Up to `MAX_GROUPED_ROWS` it is the same on every engine; above, it also
    depends on the engine's hash, because MD5 of every row would cost more than it saves.

    Parameters
    ----------
    dataset
    row_count, minority_count
        The number of labelled rows, and of those whose outcome is `minority_class`.
    minority_class
        None for a regression. Ids with this outcome carry most of the variance, so they are a stratum of their own.
    """
    kept_share = min(1.0, max(MAX_GROUPED_ROWS / row_count, _MIN_MINORITY_ROWS / minority_count))
    kept_buckets = math.ceil(kept_share * _THINNING_BUCKETS)
    if kept_buckets < _THINNING_BUCKETS:
        dataset = dataset.filter_rows(f"(hash(id) & {_THINNING_BUCKETS - 1}) < {kept_buckets}")
    engine, labelled = dataset.engine, dataset.filter_rows("id IS NOT NULL AND outcome IS NOT NULL").relation
    stratum = "0" if minority_class is None else f"max(CASE WHEN outcome = {minority_class} THEN 1 ELSE 0 END)"
    query = f"SELECT id, {stratum} AS stratum, count(*) AS row_count FROM {labelled} GROUP BY id HAVING count(*) > 1"
    with engine.create_temp_table(query) as ids:
        row_counts = dict(engine.fetch_rows(f"SELECT stratum, sum(row_count) FROM {ids} GROUP BY stratum"))
        rates = [MAX_STRATUM_ROWS / max(MAX_STRATUM_ROWS, int(row_counts.get(index, 0))) for index in range(2)]
        condition = " OR ".join(f"stratum = {index}{_build_hash_filter(rate)}" for index, rate in enumerate(rates))
        total_rates = [sql.format_double(rate * kept_buckets / _THINNING_BUCKETS) for rate in rates]
        sampling_rate = sql.build_step_expression("stratum", [1], total_rates)
        sampled = (
            f"SELECT id, row_number() OVER (ORDER BY id) - 1 AS cluster_index, {sampling_rate} AS sampling_rate "
            f"FROM {ids} WHERE {condition}"
        )
        weight = "weight" if "weight" in dataset.columns else "1"
        cluster_index, *columns = engine.fetch_arrays(
            f"SELECT cluster_index, sampling_rate, score, outcome, {weight} AS row_weight FROM {labelled} AS labelled "
            f"JOIN ({sampled}) AS sampled ON labelled.id = sampled.id ORDER BY 1, 3, 4, 5"
        )
    return ClusteredRows(cluster_index.astype(int), *columns)


def _build_hash_filter(rate: float) -> str:
    """Return a conjunct that keeps the share `rate` of the ids; an empty string for all of them."""
    return f" AND md5(CAST(id AS VARCHAR)) < '{int(rate * 16**_HASH_DIGITS):0{_HASH_DIGITS}x}'" if rate < 1 else ""
