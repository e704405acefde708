"""Sources in object storage. A listing detects changes, and a changed source is read from a private local copy."""

import tempfile
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from monitor.core.serialization import compute_digest
from monitor.core.wildcards import has_wildcard
from monitor.engines.duckdb import DuckDBEngine
from monitor.engines.protocol import Engine
from monitor.errors import InputError
from monitor.sources import delta
from monitor.sources.buckets import Bucket, BucketEntry
from monitor.sources.files import FileSource, validate_size
from monitor.sources.formats import get_format, parquet
from monitor.sources.patterns import Components, PathPattern, reject_delta_members
from monitor.sources.table import ReadHints, Table


@dataclass(frozen=True)
class ObjectSource:
    """An object, a directory of Parquet part files, or a Delta table.

    It is downloaded at most once, into the temp directory of `engine`, which the store removes when it closes.
    """

    name: str
    period_names: tuple[str, ...]
    bucket: Bucket
    entry: BucketEntry
    engine: DuckDBEngine

    def get_signature(self) -> str:
        # An object cannot be renamed, only copied, so no part of the signature is invariant to a rename.
        return compute_digest([(entry.components, entry.size, entry.version) for entry in self._objects])

    def compute_sha256(self) -> str:
        if self._is_delta_table:
            return delta.compute_copy_sha256(self.engine, self._local_copy.path)
        return self._local_copy.compute_sha256()

    def open(self, engine: Engine, hints: ReadHints) -> AbstractContextManager[Table]:
        return self._local_copy.open(engine, hints)

    @property
    def _is_delta_table(self) -> bool:
        return self.entry.is_directory and _is_delta_table(self.bucket, self.entry.components)

    @cached_property
    def _objects(self) -> list[BucketEntry]:
        """The objects that determine the source's content."""
        directory = self.entry.components
        if self._is_delta_table:
            return self.bucket.list_directory((*directory, delta.LOG_DIRECTORY))
        objects, file_format = [self.entry], get_format(Path(self.name))
        if self.entry.is_directory:
            pattern, file_format = PathPattern((*directory, "**")), parquet.FORMAT
            entries = self.bucket.list_matches(pattern)
            tables = {entry.components[:-1] for entry in entries if entry.components[-1] == delta.LOG_DIRECTORY}
            reject_delta_members(self.name, [entry.components for entry in entries], tables.__contains__)
            objects = [
                entry
                for entry in entries
                if pattern.is_data(entry.components, entry.is_directory)
                and PurePosixPath(entry.components[-1]).suffix.lower() in (*file_format.extensions, "")
            ]
        validate_size(self.name, sum(entry.size for entry in objects), file_format)
        return objects

    @cached_property
    def _local_copy(self) -> FileSource:
        # Local names are generated, because a key may contain anything.
        path = Path(tempfile.mkdtemp(dir=self.engine.temp_directory))
        if self._is_delta_table:
            delta.copy_table(self.name, self.name, path := path / "rows.parquet")
        elif self.entry.is_directory:
            for index, entry in enumerate(self._objects):
                self.bucket.download_object(entry, path / f"{index:09}.parquet")
        else:
            path /= f"object{''.join(PurePosixPath(self.name).suffixes[-2:])}"
            self.bucket.download_object(self.entry, path)
        return FileSource(self.name, path)


def find_objects(url: str, engine: DuckDBEngine, resources: ExitStack, expand_directories: bool) -> list[ObjectSource]:
    """Return the sources that the pattern `url` matches, by the rules of `find_files`.

    They can be read until `resources` is closed.
    """
    bucket, pattern = resources.enter_context(closing(Bucket(url))), _parse_pattern(url)
    entries = bucket.list_matches(pattern)
    is_directory = not has_wildcard(url) and any(entry.is_directory for entry in entries)
    if expand_directories and is_directory and not _is_delta_table(bucket, pattern.components):
        pattern = PathPattern((*pattern.components, "*"))
        entries = bucket.list_matches(pattern)
    entries = [entry for entry in entries if pattern.is_data(entry.components, entry.is_directory)]
    # The leading component stands for the bucket, which may itself be a table.
    matches = [("", *entry.components) for entry in entries]
    reject_delta_members(url, matches, lambda ancestor: _is_delta_ancestor(bucket, ancestor[1:]))
    return [
        ObjectSource(
            bucket.get_url(entry.components), pattern.list_period_names(entry.components), bucket, entry, engine
        )
        for entry in entries
    ]


def is_missing_directory(url: str) -> bool:
    """Return whether no key starts with the directory that `url` names before its first wildcard or its file name."""
    pattern = _parse_pattern(url)
    is_file = not has_wildcard(url) and bool(PurePosixPath(url).suffix)
    try:
        with closing(Bucket(url)) as bucket:
            return bucket.find_entry(pattern.components[: pattern.literal_count - is_file]) is None
    except InputError:
        # Loading the source has reported it.
        return False


def _parse_pattern(url: str) -> PathPattern:
    return PathPattern(tuple(url.rstrip("/").split("/")[3:]))


def _is_delta_table(bucket: Bucket, directory: Components) -> bool:
    return any(entry.components[-1] == delta.LOG_DIRECTORY for entry in bucket.list_directory(directory))


def _is_delta_ancestor(bucket: Bucket, directory: Components) -> bool:
    try:
        return bucket.find_entry((*directory, delta.LOG_DIRECTORY)) is not None
    except InputError:
        # Credentials are often limited to the prefix that the pattern names.
        return False
