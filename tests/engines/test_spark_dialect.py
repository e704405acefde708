"""Transpilation needs only sqlglot, so this also runs where there is no JVM."""

import importlib.util

from tests.support import require_dependency


def test_transpile_to_spark_rewrites_functions_whose_semantics_differ():
    require_dependency(importlib.util.find_spec("sqlglot"), "the spark extra")
    from monitor.engines.spark.dialect import transpile_to_spark

    query = transpile_to_spark(r"SELECT error(a), regexp_replace(b, '(x)', '\1'), TRY_CAST(c AS DOUBLE) FROM t").lower()
    assert all(text in query for text in ("raise_error(a)", "'$1'", "try_cast(case when not (c) rlike"))
