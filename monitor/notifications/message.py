"""A message in the form that channels send, and the errors that they return."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from email.message import EmailMessage


@dataclass(frozen=True)
class RenderedMessage:
    subject: str
    text: str
    status: str
    # Returns the MIME body and attachments, without headers for addressing. It is lazy because charts are slow to draw.
    build_email: Callable[[], "EmailMessage"]
    short_title: str = "message"  # for the name of a file that holds the message


class PermanentRejection(str):
    """The error message for a recipient that, according to the server, will not accept a later attempt either."""
