"""The parts of a sample's sketch that depend on customer ids."""

from dataclasses import replace

from monitor.engines.dataset import COUNT_COLUMN, Dataset
from monitor.schemas.measurement import SKETCH_BUCKETS, BucketCounts, Sketch
from monitor.schemas.sample import SampleMetrics

# This hashes every row, so it uses the engine's fast hash, and samples that two engines measured never match on it.
# Spark's hash is signed. The outer hash mixes the bits of DuckDB's, which is nearly linear in its arguments.
_ID_AND_SCORE_BUCKET = f"(hash(hash(id, score)) % {SKETCH_BUCKETS} + {SKETCH_BUCKETS}) % {SKETCH_BUCKETS}"
# The first byte of the MD5 digest, in hexadecimal, which is the same on every engine. The same id can be stored as an
# integer from one file and as text from another.
_ID_BUCKET = "substring(md5(CAST(id AS VARCHAR)), 1, 2)"


def add_id_counts(sketch: Sketch, dataset: Dataset, sample: SampleMetrics) -> Sketch:
    """Return `sketch` with its id-keyed counts. In a grouped table an id is not a customer, so it adds none."""
    if "id" not in dataset.columns or COUNT_COLUMN in dataset.columns:
        return sketch
    identified = dataset.filter_rows("id IS NOT NULL")
    sketch = replace(sketch, scores_by_id=_count_by_bucket(identified, _ID_AND_SCORE_BUCKET))
    if sample.events is None or not sample.labelled:
        return sketch
    minority_class = int(2 * sample.events <= sample.labelled)
    outcomes = _count_by_bucket(identified.filter_rows(f"outcome = {minority_class}"), _ID_BUCKET)
    return replace(sketch, outcomes=outcomes)


def _count_by_bucket(dataset: Dataset, bucket: str) -> BucketCounts:
    """Count the rows by the SQL expression `bucket`, which is an integer or a hexadecimal string."""
    rows = dataset.engine.fetch_rows(f"SELECT {bucket} AS bucket, count(*) FROM {dataset.relation} GROUP BY 1")
    counts = {int(key, 16) if isinstance(key, str) else key: row_count for key, row_count in rows}
    return tuple(counts.get(index, 0) for index in range(SKETCH_BUCKETS))
