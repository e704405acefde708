"""The keys of every public and stored document, against the list in keys.txt.

A renamed field fails here before it changes result.json, a command's --json output or the store's format. To add a
key, add its line. Removing a public one raises the schema number, and removing a stored one needs a migration.
"""

from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import get_args, get_type_hints

from monitor.api.loads import LoadEntry
from monitor.api.setup_check import ProbeResult
from monitor.schemas import commands
from monitor.schemas.audit import Revision
from monitor.schemas.measurement import BaselineProfile, ColumnSchema, Measurement
from monitor.schemas.report import Notification
from monitor.schemas.result import ResultDocument
from monitor.schemas.status import ModelStatus
from monitor.store.alerts import AlertRecord

DOCUMENTS = {
    "result.json": ResultDocument,
    "status": ModelStatus,
    "history": Revision,
    "run": commands.RunSummary,
    "baseline": commands.BaselineEntry,
    "loads": LoadEntry,
    "alerts": AlertRecord,
    "check": ProbeResult,
    "prune": commands.PruneSummary,
    "store.schema": ColumnSchema,
    "store.measurement": Measurement,
    "store.profile": BaselineProfile,
    "store.notification": Notification,
}


def list_keys():
    """Return a line with the keys of each object type, under the path at which it first occurs."""
    lines, visited = [], set()

    def visit(annotation, path):
        if is_dataclass(annotation) and annotation not in visited:
            visited.add(annotation)
            names, hints = [field.name for field in fields(annotation)], get_type_hints(annotation)
            lines.append(f"{path}: {' '.join(names)}")
            for name in names:
                visit(hints[name], f"{path}.{name}")
        for argument in get_args(annotation):
            visit(argument, path)

    for name, document_type in DOCUMENTS.items():
        visit(document_type, name)
    return lines


def test_document_keys_equal_the_pinned_list():
    assert list_keys() == Path(__file__).with_name("keys.txt").read_text(encoding="utf-8").splitlines()
