"""The repository of measurements, results and their revisions."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import starmap
from typing import Any

from monitor.alerts.state import StateHistory
from monitor.core.periods import PERIODS_PER_YEAR
from monitor.core.serialization import from_json, to_json
from monitor.schemas.audit import AuditTrail, Revision
from monitor.schemas.measurement import Measurement
from monitor.schemas.report import TREND_PERIODS, ReportData, TrendPoint
from monitor.schemas.result import ResultDocument
from monitor.schemas.status import PeriodStatus, RevisionCause
from monitor.store.database import Database
from monitor.store.signoffs import SignoffRepository


@dataclass(frozen=True)
class MeasurementState:
    fingerprint: str
    profile_key: str  # of the baseline profile that it was measured against
    waived_fingerprint: str | None  # a newer fingerprint, for which a prune has accepted this measurement


@dataclass(frozen=True)
class ResultState:
    status: PeriodStatus
    fingerprint: str
    is_published: bool  # whether its report has been written for this fingerprint


class ResultRepository:
    def __init__(self, database: Database, signoffs: SignoffRepository) -> None:
        self._database = database
        self._signoffs = signoffs

    def get_measurement_states(self, model: str) -> dict[str, MeasurementState]:
        """Return the state of each period's measurement, oldest first."""
        rows = self._select_states(model, "period, key, profile, waived", "measurements")
        return {period: MeasurementState(*values) for period, *values in rows}

    def get_measurement(self, model: str, period: str) -> Measurement:
        return from_json(Measurement, self._select(model, "document", "measurements", "AND period = ?", period)[0][0])

    def save_measurement(
        self, model: str, period: str, measurement: Measurement, *, fingerprint: str, profile_key: str
    ) -> None:
        identity = {"model": model, "period": period}
        self._database.upsert(
            "measurements", identity, key=fingerprint, profile=profile_key, document=to_json(measurement)
        )

    def waive_measurement(self, model: str, period: str, fingerprint: str) -> None:
        """Accept the period's stored measurement for as long as its inputs have this `fingerprint`."""
        statement = "UPDATE measurements SET waived = ? WHERE model = ? AND period = ?"
        self._database.query(statement, fingerprint, model, period)

    def get_result_states(self, model: str) -> dict[str, ResultState]:
        """Return the state of each period's result, oldest first."""
        rows = self._select_states(model, "period, document, key, published", "standings")
        return {period: ResultState(from_json(PeriodStatus, status), *values) for period, status, *values in rows}

    def list_statuses(self, model: str) -> list[PeriodStatus]:
        """Return the status of each evaluated period, oldest first."""
        return [state.status for state in self.get_result_states(model).values()]

    def get_result(self, model: str, period: str, revision: int | None = None) -> ResultDocument:
        """Return this revision of the period's result, by default the newest."""
        return self._get_revision(model, period, revision).result

    def list_points_before(self, model: str, period: str, max_count: int = TREND_PERIODS - 1) -> tuple[TrendPoint, ...]:
        """Return the `max_count` points that precede `period`, oldest first."""
        clauses = "AND period < ? ORDER BY period DESC LIMIT ?"
        rows = self._select(model, "point", "results", clauses, period, max_count)
        return tuple(_parse_trend_point(document) for (document,) in reversed(rows))

    def get_report_data(self, model: str, period: str, revision: int | None = None) -> ReportData:
        """Return this revision of the period's report, by default the newest.

        A signed revision has the trend and state that were signed. One that is neither signed nor current has none.
        """
        bare_report = self._get_revision(model, period, revision)
        number = bare_report.result.revision
        if revision is None and not self._signoffs.get_signoffs(model, period):
            return self._add_current_history(model, bare_report)
        trail = self.get_audit_trail(model, period, number)
        report = self._signoffs.get_signed_report(model, period, number)
        if report is None:
            report = bare_report if trail.later or trail.is_withdrawn else self._add_current_history(model, bare_report)
        return replace(report, audit_trail=trail)

    def save_status(self, model: str, result: ResultDocument, fingerprint: str) -> None:
        """Record that `result` is current for `fingerprint`. Its report becomes stale, since its trend may differ."""
        identity, status = {"model": model, "period": result.period}, PeriodStatus.from_result(result)
        self._database.upsert("standings", identity, key=fingerprint, published=False, document=to_json(status))

    def add_revision(
        self, model: str, result: ResultDocument, cause: RevisionCause, now: datetime, reason: str = ""
    ) -> None:
        """Make `result` the period's current result, under the next revision number."""
        identity = {"model": model, "period": result.period}
        ((number,),) = self._select(
            model, "coalesce(max(revision), 0) + 1", "revisions", "AND period = ?", result.period
        )
        document = to_json(replace(result, revision=number))
        reason = reason if number > 1 else ""
        self._database.insert(
            "revisions", **identity, revision=number, issued_at=now, cause=cause, reason=reason, document=document
        )
        self._database.upsert("results", identity, point=to_json(TrendPoint.from_result(result)))

    def list_revisions(self, model: str, period: str) -> list[Revision]:
        """Return the period's revisions with their sign-offs, oldest first."""
        columns = (
            "revision, document ->> 'status', cause, issued_at, document ->> 'headline', "
            "CAST(document ->> '$.data.rows_read' AS BIGINT), reason"
        )
        signoffs = self._signoffs.get_signoffs(model, period)
        return [
            replace(
                revision,
                supersedes=max((number for number in signoffs if number < revision.revision), default=None),
                signoffs=signoffs.get(revision.revision, ()),
                period=period,
            )
            for revision in starmap(
                Revision, self._select(model, columns, "revisions", "AND period = ? ORDER BY 1", period)
            )
        ]

    def get_audit_trail(self, model: str, period: str, revision: int | None = None) -> AuditTrail:
        """Return the period's trail, showing `revision` or else the newest. It is empty if no result was issued."""
        revisions, is_withdrawn = self.list_revisions(model, period), self.get_result_fingerprint(model, period) is None
        return AuditTrail(tuple(revisions), revision or len(revisions), is_withdrawn)

    def get_result_fingerprint(self, model: str, period: str) -> str | None:
        rows = self._select(model, "key", "standings", "AND period = ?", period)
        return str(rows[0][0]) if rows else None

    def mark_published(self, model: str, period: str, is_published: bool = True) -> None:
        statement = "UPDATE standings SET published = ? WHERE model = ? AND period = ?"
        self._database.query(statement, is_published, model, period)

    def delete_period(self, model: str, period: str) -> None:
        """Delete the period's measurement and current result. Its revisions stay."""
        for table in ("measurements", "results", "standings"):
            statement = f"DELETE FROM {table} WHERE model = ? AND period = ?"
            self._database.query(statement, model, period)

    def _get_revision(self, model: str, period: str, revision: int | None) -> ReportData:
        clauses = "AND period = ? AND revision = coalesce(?, revision) ORDER BY revision DESC LIMIT 1"
        document, issued_at = self._select(model, "document, issued_at", "revisions", clauses, period, revision)[0]
        return ReportData(from_json(ResultDocument, document), issued_at=issued_at)

    def _add_current_history(self, model: str, report: ReportData) -> ReportData:
        period = report.result.period
        history = _parse_state_history(tuple(self._select_states(model, "document", "standings")))
        return replace(report, earlier=self.list_points_before(model, period), state=history.get_state(period))

    def _select_states(self, model: str, columns: str, table: str) -> Sequence[tuple[Any, ...]]:
        """Query a small row for each period of `model`, oldest first. Every phase of a run reads these."""
        query = f"SELECT {columns} FROM {table} WHERE model = ? ORDER BY period"
        return self._database.query_cached(query, model)

    def _select(self, model: str, columns: str, table: str, clauses: str, *parameters: object) -> list[tuple[Any, ...]]:
        """Query the rows of `model`. `clauses` continues the WHERE clause, and `parameters` are its values."""
        query = f"SELECT {columns} FROM {table} WHERE model = ? {clauses}"
        return self._database.query(query, model, *parameters)


# Consecutive periods share all but one point of their trends.
@functools.lru_cache(maxsize=PERIODS_PER_YEAR["day"] + TREND_PERIODS)
def _parse_trend_point(document: str) -> TrendPoint:
    return from_json(TrendPoint, document)


# All reports of a model share its history.
@functools.lru_cache(maxsize=1)
def _parse_state_history(rows: tuple[tuple[str], ...]) -> StateHistory:
    return StateHistory([from_json(PeriodStatus, document) for (document,) in rows])
