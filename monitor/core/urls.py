"""Recognizing the sources that are URLs."""

import re
from pathlib import Path

from monitor.errors import UsageError

# A one-letter scheme is a Windows drive.
_SCHEME = re.compile(r"([A-Za-z][\w+.-]+):/")
# A password before the host, or a query string such as a shared access signature. A lone "?" is a wildcard.
_CREDENTIALS = re.compile(r"^[^/]*//[^/:@]*:[^@]*@|\?[\w-]+=")


def get_scheme(location: str) -> str | None:
    """Return the lower-case scheme of a URL, or None for a local path."""
    match = _SCHEME.match(location)
    return match[1].lower() if match else None


def require_local_path(path: str | Path) -> None:
    """Raise UsageError if `path` is a URL. The message omits the URL, which may hold credentials."""
    if scheme := get_scheme(str(path)):
        raise UsageError(
            f"Expected a local path, but got a URL with the scheme {scheme}. "
            "Download the data, or name the URL as a source in the config."
        )


def reject_credentials(locations: tuple[str, ...]) -> tuple[str, ...]:
    """Return `locations`, or raise ValueError if one holds credentials. Sources are named in reports and logs."""
    if any(get_scheme(location) and _CREDENTIALS.search(location) for location in locations):
        raise ValueError("a URL must have no password or query string; put the credentials in the environment")
    return locations
