"""Access to the files that Spark reads and writes. Importing this module does not import pyspark."""

import fnmatch
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from monitor.config import Config
from monitor.core.urls import get_scheme
from monitor.core.wildcards import escape_brackets

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


@dataclass(frozen=True, order=True)
class FileEntry:
    location: str
    is_directory: bool
    size: int
    modified: int

    @property
    def name(self) -> str:
        return self.location.rpartition("/")[2]


class FileSystem(Protocol):
    """A location is a URI without percent-encoding, as in Hadoop's Path."""

    def list_matches(self, prefix: str, components: Sequence[str]) -> list[FileEntry]:
        """Return the entries that match the location `prefix` followed by `components`, which may contain * and ?."""

    def list_files(self, location: str) -> list[FileEntry]:
        """Return the files under the directory `location`, recursively, or the file `location` itself."""

    def exists(self, location: str) -> bool: ...

    def create_private_directory(self, location: str) -> None:
        """Create `location` with mode 0700, where that is possible. An existing directory keeps its permissions."""

    def delete(self, location: str) -> bool:
        """Delete the data under `location`, recursively; return whether it is gone."""


def resolve_location(config: Config, path: str) -> str:
    """Return `path` as a URI. A path without a scheme is local, regardless of Hadoop's default file system."""
    return path.rstrip("/") if get_scheme(path) else _format_location(config.resolve_path(path))


def escape_glob(location: str, wildcards: str = "") -> str:
    """Escape every glob metacharacter in `location` that is not among `wildcards`."""
    return "".join(f"\\{char}" if char in "\\[]{}*?" and char not in wildcards else char for char in location)


def build_glob(prefix: str, components: Sequence[str]) -> str:
    return "/".join([escape_glob(prefix), *(escape_glob(component, "*?") for component in components)])


class LocalFileSystem:
    """This machine's files, which can be listed without a session."""

    def list_matches(self, prefix: str, components: Sequence[str]) -> list[FileEntry]:
        paths = [_parse_location(prefix)]
        for component in components:
            # Unlike glob, iterdir raises for a directory that cannot be read.
            children = (child for path in paths if path.is_dir() for child in path.iterdir())
            paths = [child for child in children if fnmatch.fnmatchcase(child.name, escape_brackets(component))]
        return sorted(_build_entry(path) for path in paths if path.exists())

    def list_files(self, location: str) -> list[FileEntry]:
        path = _parse_location(location)
        return sorted(_build_entry(file) for file in (path, *path.rglob("*")) if file.is_file())

    def exists(self, location: str) -> bool:
        return _parse_location(location).exists()

    def create_private_directory(self, location: str) -> None:
        _parse_location(location).mkdir(mode=0o700, parents=True, exist_ok=True)

    def delete(self, location: str) -> bool:
        shutil.rmtree(_parse_location(location), ignore_errors=True)
        return not self.exists(location)


class HadoopFileSystem:
    """Local disks, HDFS and object stores, through the JVM of a classic session."""

    def __init__(self, session: "SparkSession") -> None:
        jvm: Any = session._jvm
        self._path_class = jvm.org.apache.hadoop.fs.Path
        self._permission_class = jvm.org.apache.hadoop.fs.permission.FsPermission
        self._configuration = session._jsparkSession.sessionState().newHadoopConf()

    def list_matches(self, prefix: str, components: Sequence[str]) -> list[FileEntry]:
        file_system, path = self._resolve_path(build_glob(prefix, components))
        return sorted(map(_convert_status, file_system.globStatus(path) or ()))

    def list_files(self, location: str) -> list[FileEntry]:
        file_system, path = self._resolve_path(location)
        statuses, entries = file_system.listFiles(path, True), []
        while statuses.hasNext():
            entries.append(_convert_status(statuses.next()))
        return sorted(entries)

    def get_entries(self, locations: Sequence[str]) -> list[FileEntry]:
        resolved = map(self._resolve_path, locations)
        return sorted(_convert_status(file_system.getFileStatus(path)) for file_system, path in resolved)

    def exists(self, location: str) -> bool:
        file_system, path = self._resolve_path(location)
        return bool(file_system.exists(path))

    def create_private_directory(self, location: str) -> None:
        if not self.exists(location):
            file_system, path = self._resolve_path(location)
            file_system.mkdirs(path, self._permission_class("700"))

    def delete(self, location: str) -> bool:
        file_system, path = self._resolve_path(location)
        return bool(file_system.delete(path, True) or not file_system.exists(path))

    def _resolve_path(self, location: str) -> tuple[Any, Any]:
        path = self._path_class(location)
        return path.getFileSystem(self._configuration), path


def _format_location(path: Path) -> str:
    return f"file:///{path.as_posix().lstrip('/')}"


def _parse_location(location: str) -> Path:
    # The slash before a Windows drive is not part of the path.
    return Path(re.sub(r"^file://(/(?=[A-Za-z]:/))?", "", location))


def _build_entry(path: Path) -> FileEntry:
    stat = path.stat()
    return FileEntry(_format_location(path), path.is_dir(), stat.st_size, stat.st_mtime_ns)


def _convert_status(status: Any) -> FileEntry:
    return FileEntry(status.getPath().toString(), status.isDirectory(), status.getLen(), status.getModificationTime())
