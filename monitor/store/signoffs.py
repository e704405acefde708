"""The repository of sign-offs."""

from dataclasses import replace

from monitor.core.serialization import from_json, to_json
from monitor.schemas.audit import Signoff
from monitor.schemas.report import ReportData
from monitor.store.database import Database


class SignoffRepository:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add_signoff(self, signoff: Signoff, report: ReportData) -> None:
        """Record `signoff` of the revision that `report` shows, with a copy of `report`."""
        self._database.insert(
            "signoffs",
            id=self._database.get_next_id("signoffs"),
            model=report.result.model,
            period=report.result.period,
            revision=report.result.revision,
            signed_by=signoff.by,
            decision=signoff.decision,
            signed_at=signoff.signed_at,
            report=to_json(replace(report, audit_trail=None)),
        )

    def get_signoffs(self, model: str, period: str) -> dict[int, tuple[Signoff, ...]]:
        """Return the period's sign-offs by revision number, oldest first."""
        signoffs: dict[int, tuple[Signoff, ...]] = {}
        # One query serves all periods of the model, since a run asks for each.
        query = "SELECT period, revision, signed_by, decision, signed_at FROM signoffs WHERE model = ? ORDER BY id"
        for signed_period, revision, *values in self._database.query_cached(query, model):
            if signed_period == period:
                signoffs[revision] = (*signoffs.get(revision, ()), Signoff(*values))
        return signoffs

    def get_signed_report(self, model: str, period: str, revision: int) -> ReportData | None:
        """Return the revision's report as it was signed; None if it is unsigned."""
        if revision not in self.get_signoffs(model, period):
            return None
        query = "SELECT report FROM signoffs WHERE model = ? AND period = ? AND revision = ? ORDER BY id LIMIT 1"
        ((document,),) = self._database.query(query, model, period, revision)
        return from_json(ReportData, document)
