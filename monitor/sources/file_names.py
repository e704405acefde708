"""What a path's components say: whether they hold data, and which of them may name a period."""

import re
from collections.abc import Sequence

# Editors' lock files, Spark's and EMR's marker files and transfers in progress.
_IGNORED_PREFIXES = (
    *(".", "~$", "Thumbs.db", "desktop.ini"),
    *("_SUCCESS", "_temporary", "_committed", "_started", "_delta_log", "_metadata", "_common_metadata"),
)
_IGNORED_SUFFIXES = (".tmp", ".part", ".partial", ".filepart", ".crdownload", ".crc", "._copying_", "_$folder$")
# Spark's part files have a UUID in their names, and some UUIDs contain digits that parse as a date.
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def is_ignored_name(name: str) -> bool:
    """Return whether a file or directory of this name holds no data."""
    return name.startswith(_IGNORED_PREFIXES) or name.lower().endswith(_IGNORED_SUFFIXES)


def list_period_names(components: Sequence[str]) -> tuple[str, ...]:
    """Return the path's `components`, innermost first, and then all of them joined, as for year=2026/month=03."""
    names = [_UUID.sub("", component) for component in components]
    return (*reversed(names), "/".join(name.rpartition("=")[2] for name in names))
