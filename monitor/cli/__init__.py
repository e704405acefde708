"""The command line. Each command parses its arguments, calls the API, prints the result and sets the exit code."""

import atexit
import gc
import sys

from monitor.cli import execution, governance, maintenance, records, setup  # noqa: F401  # They register the commands.
from monitor.cli.app import app, format_error, is_interactive
from monitor.errors import MonitorError, format_stack_trace


def main() -> None:
    # Garbage-collecting the imported modules at exit would take a tenth of a short command's time.
    atexit.register(gc.freeze)
    # Imports and parsed documents create many objects and few cycles, so the default of 700 collects too often.
    gc.set_threshold(50_000)
    try:
        app(prog_name="monitor")
    except MonitorError as error:
        print(f"Error: {format_error(error)}", file=sys.stderr)
        sys.exit(error.exit_code)
    except Exception as error:
        if is_interactive():
            raise
        sys.exit(f"Traceback, without messages that may quote data: {format_stack_trace(error)}")
