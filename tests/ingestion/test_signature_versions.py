"""A signature whose format changed in an upgrade does not make a superseded file a new delivery."""

from types import SimpleNamespace

import pytest

from monitor.ingestion.discovery import SourceSnapshot


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [("abc", "abc", False), ("abc", "abd", True), ("abc", "2|abd", False), ("2|abc", "2|abd", True)],
)
def test_was_rewritten_compares_only_signatures_of_one_version(old, new, expected):
    snapshot = SourceSnapshot(None, "periods", new, "sha256", SimpleNamespace(file_signature=old))
    assert snapshot.was_rewritten is expected
