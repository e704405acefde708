"""The errors that a user can fix. The command line shows each as a message, without a traceback."""

import difflib
import importlib
import traceback
from collections.abc import Iterable
from types import ModuleType
from typing import Self

_MAX_VALUE_LENGTH = 60
_DETAILS_HINT = "The details may quote data, so they are shown only in a terminal."


class MonitorError(Exception):
    """The base class of all errors that this package raises deliberately."""

    exit_code = 1

    @property
    def redacted_message(self) -> str:
        """The message without any data, for reports, notifications and logs."""
        return str(self)


class SensitiveError(MonitorError):
    """An error whose `message` may quote a customer's data. `redacted_message` never does."""

    def __init__(self, message: str, redacted_message: str) -> None:
        super().__init__(message)
        self._redacted_message = redacted_message

    @property
    def redacted_message(self) -> str:
        return self._redacted_message


class UsageError(MonitorError, ValueError):
    """A command or function received an invalid argument."""

    exit_code = 2


class ConfigError(UsageError):
    """The config file is missing or invalid."""


class StoreError(MonitorError):
    """The store cannot be opened or written."""


class DeliveryError(MonitorError):
    """A notification could not be delivered."""


class InputError(SensitiveError, ValueError):
    """A file, query or DataFrame is rejected.

    Parameters
    ----------
    source : str
        The name of the file, query or DataFrame.
    problem, hint : str
        What is wrong, and how to fix it. Neither may quote data.
    location : str, optional
        The line and column.
    value, details : str, optional
        The offending value, and a library's own message. Both are omitted from `redacted_message`.
    """

    def __init__(
        self, source: str, problem: str, hint: str, *, location: str = "", value: str | None = None, details: str = ""
    ) -> None:
        self.source, self.problem, self.hint, self.location = source, problem, hint, location
        summary = f"{source}, {location}: {problem}" if location else f"{source}: {problem}"
        quoted_value = "" if value is None else f" (found {value[:_MAX_VALUE_LENGTH]!r})"
        super().__init__(f"{summary}{quoted_value}. {hint} {details}".strip(), f"{summary}. {hint}")


class ErrorText(str):
    """An error's full message, which may quote data, together with the `redacted` one that does not."""

    redacted: str

    def __new__(cls, message: str, redacted: str | None = None) -> Self:
        text = super().__new__(cls, message)
        text.redacted = message if redacted is None else redacted
        return text

    @classmethod
    def from_error(cls, error: MonitorError, prefix: str = "") -> Self:
        return cls(f"{prefix}{error}", f"{prefix}{error.redacted_message}")


def format_redacted(error: MonitorError | str) -> str:
    """Return the message of `error` without data, for output that is logged, piped or forwarded.

    If that omits anything, a sentence says where to see it. A `str` other than an `ErrorText` is returned unchanged.
    """
    text = ErrorText.from_error(error) if isinstance(error, MonitorError) else error
    if isinstance(text, ErrorText) and text.strip() != text.redacted.strip():
        return f"{text.redacted} {_DETAILS_HINT}"
    return str(text)


def wrap_unexpected_error(error: Exception) -> SensitiveError:
    """Wrap an exception that the program does not handle, and whose message may therefore quote anything."""
    name = type(error).__name__
    return SensitiveError(f"{name}: {error}", f"An unexpected {name} occurred. The job's log has its stack trace.")


def format_stack_trace(error: BaseException) -> str:
    """Return the frames and types of `error` and its causes, without their messages, which may quote data."""
    chain: list[BaseException] = []
    cause: BaseException | None = error
    while cause is not None and cause not in chain:
        chain.append(cause)
        cause = cause.__cause__ or (None if cause.__suppress_context__ else cause.__context__)
    return "\nCaused by ".join(
        f"{type(exception).__name__} at:\n{''.join(traceback.format_tb(exception.__traceback__))}".rstrip()
        for exception in chain
    )


def suggest_closest(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that suggests the choice closest to `word`, with a trailing space; "" if none is close."""
    choices_by_key = {choice.casefold(): choice for choice in choices}
    matches = difflib.get_close_matches(word.casefold(), choices_by_key, n=1)
    return f"Did you mean {choices_by_key[matches[0]]!r}? " if matches else ""


def import_extra(module: str, extra: str, source: str = "") -> ModuleType:
    """Import `module`, or raise an error that names the `extra` to install. `source` is the input that needs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        problem = f"needs {module}, which is not installed"
        hint = f"""In the project's directory, run: pip install ".[{extra}]" (that is, stability-monitor[{extra}])."""
        if source:
            raise InputError(source, f"reading it {problem}", hint) from error
        raise MonitorError(f"This {problem}. {hint}") from error
