"""A path pattern means the same with either engine. Listing a local path needs no Spark session."""

import pytest

from monitor.config import read_config
from monitor.sources.files import find_files
from monitor.sources.spark_discovery import SparkSourceFinder

PART_FILE = "part-0-20240117-aaaa-bbbb-cccc-dddddddddddd.parquet"
TRANSFERS = ["2026-04.parquet.part", "2026-05.parquet._COPYING_"]


@pytest.mark.parametrize(
    ("pattern", "names", "ignored_names"),
    [
        ("*", ["2026-03.parquet", "2026-03-corrected.parquet"], TRANSFERS),
        ("*/*/*.parquet", [f"year=2026/month=03/{PART_FILE}"], []),
    ],
)
def test_find_sources_local_pattern_agrees_with_find_files(tmp_path, pattern, names, ignored_names):
    for name in (*names, *ignored_names):
        (path := tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    config_path = tmp_path / "monitor.toml"
    config_path.write_text('[models.churn]\nscore = "s"\noutcome = "y"\ntest = "test.csv"\nperiods = "data/*"\n')

    sources = SparkSourceFinder(read_config(config_path), get_engine=None).find_sources([f"data/{pattern}"], False)

    assert [source.name for source in sources] == [f"data/{name}" for name in names]
    expected = [source.period_names for source in find_files([f"data/{pattern}"], tmp_path)]
    assert [source.period_names for source in sources] == expected
