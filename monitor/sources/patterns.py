"""Path patterns, with the same meaning on a local disk and in object storage."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from monitor.core.wildcards import has_wildcard
from monitor.errors import InputError
from monitor.sources.file_names import is_ignored_name, list_period_names

Components = tuple[str, ...]


def get_sort_key(name: str) -> tuple[list[str], list[str]]:
    """Order by directory and then by stem, so that 2026-03-corrected.csv comes after 2026-03.csv."""
    *directories, file_name = name.split("/")
    return directories, file_name.split(".")


@dataclass(frozen=True)
class PathPattern:
    components: Components

    @cached_property
    def literal_count(self) -> int:
        """The number of components before the first wildcard."""
        return next((index for index, text in enumerate(self.components) if has_wildcard(text)), len(self.components))

    def is_data(self, match: Sequence[str], is_directory: bool) -> bool:
        """Return False for a directory that ** only traverses, and for a match of an ignored name."""
        is_traversed = is_directory and self.components[-1] == "**"
        return not is_traversed and not any(map(is_ignored_name, match[self.literal_count :]))

    def list_period_names(self, match: Sequence[str]) -> tuple[str, ...]:
        """The period may be in the name of the file, of its parent, or of any directory from the first wildcard on."""
        return list_period_names(match[max(0, min(self.literal_count, len(match) - 2)) :])


def reject_delta_members(
    pattern: str, matches: Sequence[Components], is_delta_table: Callable[[Components], bool]
) -> None:
    """Raise InputError if any of `matches` is inside a Delta table, whose files also hold deleted rows."""
    ancestors = {match[:length] for match in matches for length in range(1, len(match))}
    if any(map(is_delta_table, sorted(ancestors))):
        problem = "it matches files inside a Delta table, which also hold the rows of earlier versions"
        raise InputError(pattern, problem, "Name the table's own directory, and set period_column.")
