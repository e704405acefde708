"""File sources: expansion of path patterns, change detection, and dispatch to the file's format."""

import glob
import hashlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from monitor.core.serialization import compute_digest
from monitor.core.wildcards import escape_brackets
from monitor.engines.protocol import Engine
from monitor.errors import InputError
from monitor.sources import delta
from monitor.sources.formats import FileFormat, get_format, parquet
from monitor.sources.patterns import PathPattern, get_sort_key, reject_delta_members
from monitor.sources.table import ReadHints, Table


@dataclass(frozen=True)
class FileSource:
    """A file, a directory of Parquet part files, or a Delta table."""

    name: str
    path: Path
    period_names: tuple[str, ...] = ()

    def get_signature(self) -> str:
        with self._translate_os_errors():
            stats = [path.stat() for path in self._list_files()]
        validate_size(self.name, sum(stat.st_size for stat in stats), self._get_format())
        rename_invariant = [(stat.st_ino, stat.st_size, stat.st_mtime_ns) for stat in stats]
        # The change time detects a copy that preserves both the size and the modification time.
        return f"{compute_digest(rename_invariant)}:{compute_digest([stat.st_ctime_ns for stat in stats])}"

    def compute_sha256(self) -> str:
        """Return the SHA-256 of the file or, for a directory, of its part files' sorted digests."""
        if delta.is_delta_table(self.path):
            return delta.compute_table_sha256(str(self.path), self.name)
        digests = []
        with self._translate_os_errors():
            for path in self._list_files():
                with path.open("rb") as file:
                    digests.append(hashlib.file_digest(file, "sha256").hexdigest())
        return hashlib.sha256("".join(sorted(digests)).encode()).hexdigest() if self.path.is_dir() else digests[0]

    def open(self, engine: Engine, hints: ReadHints) -> AbstractContextManager[Table]:
        return self._get_format().open(self.path, self.name, engine, hints)

    def _list_files(self) -> list[Path]:
        """Return the files that determine the source's content."""
        if delta.is_delta_table(self.path):
            return sorted((self.path / delta.LOG_DIRECTORY).iterdir())
        return parquet.list_files(self.path, self.name)

    def _get_format(self) -> FileFormat:
        if delta.is_delta_table(self.path):
            return delta.FORMAT
        return parquet.FORMAT if self.path.is_dir() else get_format(self.path)

    @contextmanager
    def _translate_os_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            problem = f"it cannot be read ({error.strerror})"
            raise InputError(self.name, problem, "Check the path and the file's permissions.") from error


def validate_size(name: str, size: int, file_format: FileFormat) -> None:
    if size > file_format.max_bytes:
        problem = f"it is larger than the limit of {file_format.max_bytes // 2**20:,} MiB"
        raise InputError(name, problem, file_format.size_hint)


def find_files(patterns: Sequence[str], base_directory: Path, expand_directories: bool = False) -> list[FileSource]:
    """Return the files that match `patterns`, sorted by name. Only * and ? are wildcards; brackets are literal.

    With `expand_directories`, a pattern that names a directory other than a Delta table expands to the files in it.
    """
    sources: dict[str, FileSource] = {}
    for text in patterns:
        path = Path(text).expanduser()
        if expand_directories and (base_directory / path).is_dir() and not delta.is_delta_table(base_directory / path):
            path /= "*"
        pattern = PathPattern(path.parts)
        names = glob.glob(escape_brackets(str(path)), root_dir=base_directory, recursive=True)  # noqa: PTH207
        matches = [path for path in map(Path, names) if pattern.is_data(path.parts, (base_directory / path).is_dir())]
        reject_delta_members(
            text, [path.parts for path in matches], lambda parts: delta.is_delta_table(base_directory.joinpath(*parts))
        )
        for path in matches:
            name = path.as_posix()
            sources[name] = FileSource(name, base_directory / path, pattern.list_period_names(path.parts))
    return sorted(sources.values(), key=lambda source: get_sort_key(source.path.as_posix()))
