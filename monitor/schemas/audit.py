"""The audit trail of a period: its revisions and their sign-offs, as `monitor history --json` gives them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from monitor.schemas.result import Status
from monitor.schemas.status import RevisionCause


@dataclass(frozen=True)
class Signoff:
    """A recorded review of one revision."""

    by: str
    decision: str
    signed_at: datetime


@dataclass(frozen=True)
class Revision:
    """One issued result of a period."""

    revision: int
    status: Status
    cause: RevisionCause
    issued_at: datetime | None  # None for a result from store format 1
    headline: str
    rows: int
    reason: str = ""  # the inputs that differ from the previous revision's; empty for the first
    supersedes: int | None = None  # the newest earlier revision that was signed
    signoffs: tuple[Signoff, ...] = ()
    period: str = ""


@dataclass(frozen=True)
class AuditTrail:
    """All revisions of a period, relative to the one that a document shows."""

    revisions: tuple[Revision, ...]  # oldest first, numbered from 1
    shown_number: int
    is_withdrawn: bool = False  # the period no longer has a current result

    @property
    def shown(self) -> Revision:
        return self.revisions[self.shown_number - 1]

    @property
    def current(self) -> Revision | None:
        return None if self.is_withdrawn else self.revisions[-1]

    @property
    def superseded(self) -> Revision | None:
        """The signed revision that the shown one supersedes."""
        return self.revisions[self.shown.supersedes - 1] if self.shown.supersedes else None

    @property
    def later(self) -> tuple[Revision, ...]:
        return self.revisions[self.shown_number :]

    @property
    def reason_since_signoff(self) -> str:
        """Why the shown revision differs from `superseded`."""
        return _join_reasons(self.revisions[self.shown.supersedes : self.shown_number]) if self.superseded else ""

    @property
    def reason_since_shown(self) -> str:
        """Why the newest revision differs from the shown one."""
        return _join_reasons(self.later)


def _join_reasons(revisions: Sequence[Revision]) -> str:
    return "; ".join(dict.fromkeys(revision.reason for revision in revisions))
