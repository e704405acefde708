"""The store's write lock, held only while it is needed."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from monitor.config import Config
from monitor.errors import StoreError
from monitor.store.connection import get_temp_directory
from monitor.store.store import Store, open_store

# A run that has held the store for longer than this is taken to hang.
_MAX_HOLD_SECONDS = 12 * 3600


class RunOverlapError(StoreError):
    """Another run holds the store. The models are being watched, so nobody is notified."""


class StoreLease(ExitStack):
    """Opens the store on first use and after each `release`, and closes it at the end of the block.

    Rendering and sending release it, so that other commands need not wait for a template or a mail server.
    """

    def __init__(self, config: Config, on_wait: Callable[[str], None]) -> None:
        super().__init__()
        self._config, self._on_wait = config, on_wait
        self._store: Store | None = None
        # It identifies the run that holds the store. The directory is emptied whenever a writer opens or closes that.
        self._pid_file = get_temp_directory(config.resolve_path(config.store).resolve()) / "run.pid"

    def acquire(self) -> Store:
        """Return the open store. It is valid until the next `release`."""
        if self._store is None:
            try:
                self._store = self.enter_context(open_store(self._config, self._on_wait))
            except StoreError as error:
                if self._is_locked_by_run(error):
                    raise RunOverlapError(str(error).replace("another run or a SQL client", "another run")) from error
                raise
            with suppress(OSError):
                self._pid_file.write_text(str(os.getpid()), encoding="ascii")
        return self._store

    def release(self) -> None:
        self._store = None
        self.close()

    def _is_locked_by_run(self, error: StoreError) -> bool:
        """Return whether `error` names the process of a run as the holder of the lock, and not a SQL client."""
        with suppress(OSError):
            is_recent = time.time() - self._pid_file.stat().st_mtime < _MAX_HOLD_SECONDS
            return is_recent and f"(PID {self._pid_file.read_text(encoding='ascii')})" in str(error)
        return False
