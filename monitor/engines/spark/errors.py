"""Translation of Spark's errors into the engine's. Importing this module does not import pyspark."""

import logging
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from monitor.engines.protocol import ERROR_MARKER, InvalidValueError, UnreadableError
from monitor.errors import SensitiveError

_MAX_CAUSE_LENGTH = 400
_READ_ERROR = re.compile(r"\[(FAILED_READ_FILE|CANNOT_READ_FILE_FOOTER|CANNOT_MERGE_SCHEMAS|PARQUET_)")
_ERROR_CONDITION = re.compile(r"\[[A-Z_.]+\]")
_MEMORY_ERROR = re.compile(r"OutOfMemoryError|maxResultSize")


class SparkError(SensitiveError):
    """A failure in Spark. `cause` may quote customer data, so the redacted message has only its error condition."""

    def __init__(self, hint: str, cause: str) -> None:
        condition = _ERROR_CONDITION.match(cause)
        super().__init__(f"{hint} Spark said: {cause}", f"{hint} Spark said: {condition[0]}" if condition else hint)
        self.cause = cause


@contextmanager
def translate_spark_errors(
    hint: str = "Spark could not do the work. Check the cluster, then run again.",
) -> Iterator[None]:
    """Raise `InvalidValueError`, `UnreadableError`, or else `SparkError` with `hint`, for an error in Spark."""
    from py4j.protocol import Py4JError  # type: ignore[import-untyped]
    from pyspark.errors import PySparkException

    with _suppress_query_log():
        try:
            yield
        except (PySparkException, Py4JError, ConnectionError) as error:
            if status := _get_authentication_status(error):
                # Neither quoted nor chained: a server or proxy may repeat the token.
                raise SparkError("Spark Connect refused the token. Check it and its permissions.", status) from None
            messages = list(_iterate_messages(error))
            for message in messages:
                if "[USER_RAISED_EXCEPTION]" in message and message.count(ERROR_MARKER) >= 2:
                    raise InvalidValueError(message) from error
            cause = messages[-1].strip().partition("\n")[0][:_MAX_CAUSE_LENGTH]
            if any(map(_MEMORY_ERROR.search, messages)):
                hint = "Spark ran out of memory. Raise the driver's or the executors' memory in [spark.options]."
            elif any(map(_READ_ERROR.search, messages)):
                raise UnreadableError(cause) from error
            raise SparkError(hint, cause) from error


@contextmanager
def ignore_pandas_warning() -> Iterator[None]:
    """Ignore PySpark's warning about pandas 3. The engine converts nothing between Spark and pandas."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
        yield


@contextmanager
def _suppress_query_log() -> Iterator[None]:
    """Drop PySpark's log records of this thread's failed queries, which may quote customer data."""
    from pyspark.logger import PySparkLogger

    thread_id = threading.get_ident()

    def is_other_thread(record: logging.LogRecord) -> bool:
        return threading.get_ident() != thread_id

    logger = PySparkLogger.getLogger("SQLQueryContextLogger")
    logger.addFilter(is_other_thread)
    try:
        yield
    finally:
        logger.removeFilter(is_other_thread)


def _get_authentication_status(error: Exception) -> str | None:
    """Return the gRPC status of `error` as an error condition, if Spark Connect refused the credentials."""
    status = error.getGrpcStatusCode().name if hasattr(error, "getGrpcStatusCode") else None
    return f"[{status}]" if status in ("UNAUTHENTICATED", "PERMISSION_DENIED") else None


def _iterate_messages(error: Exception) -> Iterator[str]:
    """Yield the message of `error`, then those of its causes in the JVM."""
    yield str(error)
    cause = getattr(error, "java_exception", None) or getattr(error, "_origin", None)
    while cause is not None:
        yield str(cause.getMessage() or cause.toString())
        cause = cause.getCause()
