"""Finding or starting a SparkSession."""

import os
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from pyspark.sql import SparkSession

from monitor.config.loading import SparkConfig
from monitor.engines.spark import connect
from monitor.engines.spark.errors import ignore_pandas_warning, translate_spark_errors
from monitor.errors import UsageError

_LOOPBACK = "127.0.0.1"
_DEFAULT_OPTIONS = {
    "spark.app.name": "stability-monitor",
    # A failed task's log quotes the value that it failed on.
    "spark.log.level": "OFF",
    "spark.ui.showConsoleProgress": "false",
    # Enough for the largest exact summary.
    "spark.driver.memory": "2g",
}
_LOCAL_OPTIONS = {
    "spark.driver.bindAddress": _LOOPBACK,
    "spark.driver.host": _LOOPBACK,
    "spark.ui.enabled": "false",
    "spark.sql.shuffle.partitions": "16",
}
# The queries depend on these, so they override the settings of the user's session.
_REQUIRED_OPTIONS = {
    "spark.sql.ansi.enabled": "true",
    "spark.sql.caseSensitive": "false",
    "spark.sql.groupByOrdinal": "true",
    "spark.sql.orderByOrdinal": "true",
    "spark.sql.parser.escapedStringLiterals": "false",
    "spark.sql.variable.substitute": "false",
    "spark.sql.timestampType": "TIMESTAMP_LTZ",
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.sources.partitionColumnTypeInference.enabled": "false",
}


# A process has one SparkContext, so threads share the session that this module starts. The last to leave stops it.
_SESSION_LOCK = threading.Lock()
_REFERENCE_COUNTS: Counter[SparkSession] = Counter()


def open_session(
    user_session: object, settings: SparkConfig, work_directory: Path
) -> AbstractContextManager[SparkSession]:
    """Open the first of: `user_session`, a configured Spark Connect server, the process's session, and a new one.

    A Spark Connect session that this yields is never the user's own, so its settings may be changed.
    """
    if user_session is None:
        if connection_string := connect.find_connection_string(settings):
            return connect.open_remote_session(connection_string, settings)
        if connect_module := sys.modules.get("pyspark.sql.connect.session"):
            user_session = connect_module.SparkSession.getActiveSession()
    if connect.is_connect_session(user_session):
        return connect.clone_session(user_session)
    return _open_classic_session(user_session, settings, work_directory)


@contextmanager
def _open_classic_session(user_session: object, settings: SparkConfig, work_directory: Path) -> Iterator[SparkSession]:
    """Yield `user_session`, or else the process's session, or else a new one that is stopped after its last use."""
    with _SESSION_LOCK:
        existing = user_session or SparkSession.getActiveSession() or SparkSession._instantiatedSession
        session = _validate_session(existing) if existing else _start_session(settings, work_directory)
        is_owned = not existing or session in _REFERENCE_COUNTS
        if is_owned:
            _REFERENCE_COUNTS[session] += 1
    try:
        yield session
    finally:
        if is_owned:
            _release_session(session)


def create_isolated_session(session: SparkSession, timezone: str) -> SparkSession:
    """Return a session with the cluster and catalogs of `session`, whose settings are not the user's."""
    isolated, inherited = session, {}
    if not connect.is_connect_session(session):
        isolated = session.newSession()
        inherited = dict(session.conf.getAll.items() - isolated.conf.getAll.items())
    for key, value in (inherited | _REQUIRED_OPTIONS | {"spark.sql.session.timeZone": timezone}).items():
        # Managed servers refuse to set many keys, and Spark Connect warns of deprecated ones.
        if key in inherited or isolated.conf.get(key) != value:
            isolated.conf.set(key, value)
    return isolated


def is_local(master: str) -> bool:
    return master.startswith("local")


def _validate_session(session: object) -> SparkSession:
    if not isinstance(session, SparkSession):
        raise UsageError(f"spark must be a pyspark.sql.SparkSession; got {type(session).__name__}.")
    if session.sparkContext._jsc is None:
        raise UsageError("The SparkSession has been stopped. Pass a running one, or none.")
    return session


def _release_session(session: SparkSession) -> None:
    with _SESSION_LOCK:
        _REFERENCE_COUNTS[session] -= 1
        if not _REFERENCE_COUNTS[session]:
            del _REFERENCE_COUNTS[session]
            with translate_spark_errors():
                session.stop()


def _start_session(settings: SparkConfig, work_directory: Path) -> SparkSession:
    # Under spark-submit, the master and the driver's memory are already set.
    master = settings.master or (None if "PYSPARK_GATEWAY_PORT" in os.environ else "local[*]")
    options = _DEFAULT_OPTIONS | ({"spark.master": master} if master else {})
    environment = {}
    if master and is_local(master):
        options |= _LOCAL_OPTIONS | dict.fromkeys(("spark.local.dir", "spark.sql.warehouse.dir"), str(work_directory))
        # Without it, Spark resolves the host name even though the driver's address is set.
        environment = {"SPARK_LOCAL_IP": _LOOPBACK}
    hint = "Spark did not start. It needs Java 17 or later (see JAVA_HOME); also check master and options in [spark]."
    with translate_spark_errors(hint), _set_environment_defaults(environment), ignore_pandas_warning():
        return SparkSession.builder.config(map={**options, **settings.options}).getOrCreate()


@contextmanager
def _set_environment_defaults(defaults: dict[str, str]) -> Iterator[None]:
    """Set unset variables until the block exits. PySpark passes the JVM no environment other than `os.environ`."""
    added = {name: value for name, value in defaults.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]
