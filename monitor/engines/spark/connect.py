"""Spark Connect, whose client has no JVM: its sessions, and file access through the DataFrame API."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import unquote

from pyspark.errors import AnalysisException, PySparkException

from monitor.config.loading import SparkConfig
from monitor.engines.spark.errors import ignore_pandas_warning, translate_spark_errors
from monitor.engines.spark.filesystem import FileEntry, build_glob, escape_glob
from monitor.errors import ConfigError, MonitorError, import_extra

_SCHEME = "sc://"
_REMOTE_OPTION = "spark.remote"
# PySpark retries for ten minutes. That suits a cluster that is starting, but not an address where nothing listens.
CONNECTION_TIMEOUT_SECONDS = 30.0


def is_connect_session(session: object) -> bool:
    return hasattr(type(session), "client") and not hasattr(session, "_jvm")


def find_connection_string(settings: SparkConfig) -> str | None:
    """Return the connection string in `settings` or, if they name no master, in PySpark's environment variable."""
    candidates = (settings.options.get(_REMOTE_OPTION), settings.master, os.environ.get("SPARK_REMOTE"))
    address = next(filter(None, candidates), "").strip()
    return address if address.startswith(_SCHEME) else None


@contextmanager
def open_remote_session(connection_string: str, settings: SparkConfig) -> Iterator[Any]:
    """Yield a new session on the server. It does not become the process's active session."""
    grpc = import_extra("grpc", "spark-connect")
    with ignore_pandas_warning():
        session_class = import_extra("pyspark.sql.connect.session", "spark-connect").SparkSession
    from pyspark.sql.connect.client import DefaultChannelBuilder

    try:
        builder = DefaultChannelBuilder(connection_string)
    except ValueError:
        # Not chained, and not quoted: the string holds a token.
        raise ConfigError(
            "The Spark Connect address is not valid. It should look like sc://HOST:PORT/;use_ssl=true;token=TOKEN, "
            "with any = or ; in the token percent-encoded."
        ) from None
    try:
        with builder.toChannel() as channel:
            grpc.channel_ready_future(channel).result(CONNECTION_TIMEOUT_SECONDS)
    except grpc.FutureTimeoutError:
        raise MonitorError(
            "The Spark Connect server cannot be reached. Check its host, its port, and use_ssl."
        ) from None
    with _release_on_exit(session_class(builder)) as session:
        with translate_spark_errors("Spark Connect refused a setting. Check options in [spark], and the token."):
            for key, value in settings.options.items():
                if key != _REMOTE_OPTION:
                    session.conf.set(key, value)
        yield session


@contextmanager
def clone_session(session: Any) -> Iterator[Any]:
    """Yield a copy of the user's `session`, with its settings and temporary views."""
    with translate_spark_errors("Spark Connect cannot clone the session. The server must be Spark 4.1 or later."):
        clone = session.cloneSession()
    with _release_on_exit(clone):
        yield clone


@contextmanager
def _release_on_exit(session: Any) -> Iterator[Any]:
    try:
        yield session
    finally:
        # Not session.stop(), which also stops a local server that the user has started.
        with suppress(PySparkException):
            session.client.release_session()
        session.client.close()


class ConnectFileSystem:
    """The server's view of its file systems.

    The protocol has no file operations. The source `binaryFile` lists files without reading them, except for empty
    files and those whose names start with "_" or ".", which Spark's Parquet reader omits too.
    """

    def __init__(self, session: Any) -> None:
        self._session = session

    def list_matches(self, prefix: str, components: Sequence[str]) -> list[FileEntry]:
        matches, prefix_depth = set(), len(_split_path(prefix))
        for file in self._list_globs([build_glob(prefix, components)]):
            names = _split_path(file.location)[prefix_depth:]
            location = "/".join([prefix, *names[: len(components)]])
            matches.add(FileEntry(location, len(names) > len(components), size=0, modified=0))
        return sorted(matches)

    def list_files(self, location: str) -> list[FileEntry]:
        return self.get_entries([location])

    def get_entries(self, locations: Sequence[str]) -> list[FileEntry]:
        return self._list_globs([escape_glob(location) for location in locations]) if locations else []

    def exists(self, location: str) -> bool:
        return self._read_files([escape_glob(location)]) is not None

    def create_private_directory(self, location: str) -> None:
        """Do nothing: the first write creates the directory, with the server's default permissions."""

    def delete(self, location: str) -> bool:
        """Replace the rows under `location` with none. The directory itself cannot be removed."""
        self._session.range(0).write.parquet(location, mode="overwrite")
        return True

    def _list_globs(self, globs: list[str]) -> list[FileEntry]:
        files = self._read_files(globs)
        rows = [] if files is None else files.selectExpr("path", "length", "unix_millis(modificationTime)").collect()
        return sorted(FileEntry(unquote(uri), False, size, modified) for uri, size, modified in rows)

    def _read_files(self, globs: list[str]) -> Any:
        """Return a DataFrame with a row for each file under `globs`, or None if a glob matches nothing."""
        files = self._session.read.load(globs, format="binaryFile", recursiveFileLookup=True)
        try:
            return files if files.columns else None
        except AnalysisException as error:
            if error.getCondition() == "PATH_NOT_FOUND":
                return None
            raise


def _split_path(location: str) -> list[str]:
    """Return the components of `location` after its scheme and authority, which the server may fill in."""
    path = location.partition(":")[2]
    return path.split("/")[3:] if path.startswith("//") else path.split("/")[1:]
