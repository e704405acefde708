"""Listing and downloading the objects of a bucket, through fsspec."""

import fnmatch
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from monitor.core.urls import get_scheme
from monitor.core.wildcards import escape_brackets, has_wildcard
from monitor.errors import InputError, import_extra
from monitor.sources.patterns import Components, PathPattern

# The module and the extra that each scheme needs.
_PACKAGES = {
    **dict.fromkeys(("s3", "s3a"), ("s3fs", "s3")),
    **dict.fromkeys(("gs", "gcs"), ("gcsfs", "gcs")),
    **dict.fromkeys(("abfs", "abfss", "az"), ("adlfs", "azure")),
}
# What s3fs, gcsfs and adlfs call an object's entity tag and modification time.
_VERSION_KEYS = ("ETag", "LastModified", "etag", "updated", "last_modified")


@dataclass(frozen=True)
class BucketEntry:
    """An object, or a directory, which is the common prefix of some objects."""

    components: Components  # of its key
    is_directory: bool
    size: int = 0
    version: str = ""


class Bucket:
    """The bucket or container that `url` is in. Credentials come from the provider's default chain.

    fsspec's `glob`, `find` and `isdir` treat a denied or failed request as an empty directory, so only `ls` and `info`
    are used. Any failure other than an absent key raises InputError.
    """

    def __init__(self, url: str) -> None:
        scheme, (authority, _, _) = get_scheme(url), url.partition("://")[2].partition("/")
        if scheme not in _PACKAGES or not authority or has_wildcard(authority):
            hint = 'Start it with s3://BUCKET/, gs://BUCKET/ or abfs://CONTAINER/, or set engine = "spark".'
            raise InputError(url, "it is not a path in a supported object store", hint)
        import_extra(*_PACKAGES[scheme], url)
        import fsspec

        self.url, self._pattern = f"{scheme}://{authority}", url
        self._listings: dict[Components, list[BucketEntry]] = {}
        with _translate_errors(url, "listed"):
            # A scheduler's next run must see new objects and new credentials.
            self._file_system, root = fsspec.url_to_fs(self.url, skip_instance_cache=True, use_listings_cache=False)
        self._root = root.strip("/")

    def close(self) -> None:
        """Close the client's connections.

        The clients have no method for it, only finalizers. Left to run at exit, after fsspec's event loop has stopped,
        those print tracebacks, and until then a scheduler would accumulate clients.
        """
        import asyncio

        from fsspec.asyn import sync

        for reference in weakref.getweakrefs(self._file_system):
            if isinstance(reference.__callback__, weakref.finalize):
                reference.__callback__()
        # gcsfs only schedules the closing on the event loop.
        sync(self._file_system.loop, asyncio.sleep, 0)

    def get_url(self, components: Components) -> str:
        return "/".join((self.url, *components))

    def find_entry(self, components: Components) -> BucketEntry | None:
        if not components:
            return BucketEntry((), is_directory=True)
        with _translate_errors(self._pattern, "listed"):
            with suppress(FileNotFoundError):
                return self._convert_details(self._file_system.info(self._get_path(components)))
            self._require_bucket()
        return None

    def list_directory(self, components: Components) -> list[BucketEntry]:
        """Return the entries directly in a directory, which is empty if no key has its prefix."""
        if components not in self._listings:
            with _translate_errors(self._pattern, "listed"):
                try:
                    listing = self._file_system.ls(self._get_path(components), detail=True)
                except FileNotFoundError:
                    self._require_bucket()
                    listing = []
            # A directory's marker object is listed under the directory's own name.
            entries = (entry for entry in map(self._convert_details, listing) if entry.components != components)
            self._listings[components] = sorted(entries, key=lambda entry: entry.components)
        return self._listings[components]

    def list_matches(self, pattern: PathPattern) -> list[BucketEntry]:
        prefix, rest = pattern.components[: pattern.literal_count], pattern.components[pattern.literal_count :]
        if rest:
            return list(self._iterate_matches(prefix, rest))
        return [entry] if (entry := self.find_entry(prefix)) else []

    def download_object(self, entry: BucketEntry, destination: Path) -> None:
        with _translate_errors(self.get_url(entry.components), "downloaded"):
            self._file_system.get_file(self._get_path(entry.components), str(destination))

    def _iterate_matches(self, directory: Components, pattern: Components) -> Iterator[BucketEntry]:
        first, rest = pattern[0], pattern[1:]
        if first == "**" and rest:
            yield from self._iterate_matches(directory, rest)
        remainder = pattern if first == "**" else rest
        for entry in self.list_directory(directory):
            if fnmatch.fnmatchcase(entry.components[-1], escape_brackets(first)):
                if not rest:
                    yield entry
                if remainder and entry.is_directory:
                    yield from self._iterate_matches(entry.components, remainder)

    def _require_bucket(self) -> None:
        """Raise FileNotFoundError if the bucket is known to be absent."""
        try:
            self._file_system.info(self._root)
        except Exception as error:
            # Credentials that are limited to a prefix are denied this request, with each provider's own exception.
            if isinstance(error, FileNotFoundError):
                raise

    def _get_path(self, components: Components) -> str:
        return "/".join((self._root, *components))

    def _convert_details(self, details: dict[str, Any]) -> BucketEntry:
        components = tuple(details["name"].rstrip("/").split("/")[1:])
        if details["type"] == "directory":
            return BucketEntry(components, is_directory=True)
        return BucketEntry(components, False, details["size"], " ".join(str(details.get(key)) for key in _VERSION_KEYS))


@contextmanager
def _translate_errors(url: str, action: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # Each provider has its own exception classes. Neither quoted nor chained: the message may hold credentials.
        hint = "Check the name, the network, and that the environment has credentials to list and read it."
        raise InputError(url, f"it cannot be {action} ({type(error).__name__})", hint) from None
