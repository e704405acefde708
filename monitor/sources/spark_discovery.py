"""Finding the tables and Parquet paths that the settings of a Spark model name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from monitor.config import Config
from monitor.core.urls import get_scheme
from monitor.core.wildcards import has_wildcard
from monitor.engines.spark.filesystem import FileEntry, resolve_location
from monitor.errors import InputError
from monitor.sources.delta import LOG_DIRECTORY
from monitor.sources.patterns import Components, PathPattern, get_sort_key, reject_delta_members
from monitor.sources.spark import EngineFactory, ParquetSource, TableSource, open_file_system

_TABLE_NAME = re.compile(r"(\w+|`[^`]+`)(\.(\w+|`[^`]+`))*")
_FILE_NAME = re.compile(r"(?i)\.(parquet|parq|pq|csv|tsv|gz|xlsx?|sas7bdat)$")
# The components of "s3a://bucket".
_URI_ROOT_LENGTH = 3


@dataclass(frozen=True)
class SparkSourceFinder:
    config: Config
    get_engine: EngineFactory

    def find_sources(
        self, names: Sequence[str], expand_directories: bool, period_column: str | None = None
    ) -> list[TableSource | ParquetSource]:
        """Return a source for each table name, and for each existing path that a pattern in `names` matches.

        With `expand_directories`, a pattern that names a directory expands to its entries, unless they form one table.
        """
        sources: dict[str, TableSource | ParquetSource] = {}
        for name in names:
            if self._is_table_name(name):
                sources[name] = TableSource(name, self.get_engine, (name,))
                continue
            pattern = name.rstrip("/")
            if expand_directories and not has_wildcard(pattern) and self._holds_several_sources(pattern, period_column):
                pattern += "/*"
            sources |= {source.name: source for source in self._find_matching_sources(pattern)}
        return list(sources.values())

    def _is_table_name(self, name: str) -> bool:
        is_identifier = _TABLE_NAME.fullmatch(name) and not _FILE_NAME.search(name)
        return bool(is_identifier) and not self.config.resolve_path(name).exists()

    def _holds_several_sources(self, path: str, period_column: str | None) -> bool:
        return any(entry.is_directory for entry in self._list_entries(path, [])) and not any(
            _is_table_component(entry.name, period_column) for entry in self._list_entries(path, ["*"])
        )

    def _find_matching_sources(self, pattern: str) -> list[ParquetSource]:
        if "**" in pattern:
            raise InputError(pattern, "Spark has no ** wildcard", "Write a * for each directory level.")
        components = tuple(pattern.split("/"))
        path_pattern = PathPattern(components)
        literal_count = path_pattern.literal_count
        literal_components, glob_components, sources = components[:literal_count], components[literal_count:], []
        for entry in self._list_entries("/".join(literal_components), glob_components):
            matched_components = entry.location.split("/")[-len(glob_components) :] if glob_components else []
            path = [*literal_components, *matched_components]
            # Spark also skips every name that starts with an underscore.
            is_hidden = any(name.startswith("_") for name in matched_components)
            if path_pattern.is_data(path, entry.is_directory) and not is_hidden:
                period_names = path_pattern.list_period_names(path)
                sources.append(ParquetSource("/".join(path), self.get_engine, period_names, entry.location))
        reject_delta_members(pattern, [tuple(source.name.split("/")) for source in sources], self._is_delta_table)
        return sorted(sources, key=lambda source: get_sort_key(source.name))

    def _list_entries(self, prefix: str, glob_components: Sequence[str]) -> list[FileEntry]:
        with open_file_system(prefix, self.get_engine) as file_system:
            return file_system.list_matches(resolve_location(self.config, prefix), glob_components)

    def _is_delta_table(self, directory: Components) -> bool:
        path = "/".join((*directory, LOG_DIRECTORY))
        if get_scheme(path) and len(directory) < _URI_ROOT_LENGTH:
            return False
        try:
            with open_file_system(path, self.get_engine) as file_system:
                return file_system.exists(resolve_location(self.config, path))
        except InputError:
            # Permissions are often limited to the directory that the pattern names.
            return False


def _is_table_component(entry_name: str, period_column: str | None) -> bool:
    """Return whether an entry belongs to one table. Without `period_column`, month=2026-03 is a period of its own."""
    return entry_name.startswith(("part-", LOG_DIRECTORY)) or ("=" in entry_name and period_column is not None)
