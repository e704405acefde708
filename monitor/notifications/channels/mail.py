"""Mail, sent over SMTP or saved as .eml files."""

import re
import smtplib
from contextlib import suppress
from email.header import Header
from email.message import EmailMessage
from email.utils import formatdate, parseaddr

from monitor.config import Config, EmailConfig
from monitor.core.files import write_atomically
from monitor.core.formatting import to_single_line
from monitor.errors import DeliveryError, MonitorError
from monitor.notifications.channels import smtp
from monitor.notifications.channels.registry import register_channel_factory
from monitor.notifications.message import RenderedMessage
from monitor.schemas.result import Status

_MAX_FILE_STEM_LENGTH = 50


class MailChannel:
    def __init__(self, settings: EmailConfig, config: Config) -> None:
        self._settings = settings
        self._output_directory = config.resolve_path(settings.folder) if settings.folder else None
        self._ca_file = config.resolve_path(settings.ca_file) if settings.ca_file else None
        self._server: smtplib.SMTP | None = None
        # A server that is unreachable or times out is tried once per run, not once per message.
        self._connection_error: DeliveryError | None = None

    @property
    def name(self) -> str:
        return f"mail to {self._output_directory}" if self._output_directory else f"mail through {self._settings.host}"

    @property
    def is_digest(self) -> bool:
        return self._settings.digest

    def list_recipients(self, model: str, level: Status) -> list[str]:
        return self._settings.list_recipients(model, level)

    def send(self, message: RenderedMessage, recipients: list[str], token: str) -> dict[str, str]:
        try:
            if self._output_directory:
                path = self._output_directory / f"{_build_file_stem(message.short_title)}-{token[:8]}.eml"
                write_atomically(path, self._build_addressed_email(message, recipients, token).as_bytes())
                return {}
            server = self._get_connection()
            rejected = server.send_message(self._build_addressed_email(message, recipients, token), to_addrs=recipients)
        except smtplib.SMTPRecipientsRefused as error:
            # After a 421 reply the connection is closed, so the accepted recipients do not get the message either.
            self.close()
            replies = {recipient: smtp.describe_rejection(*reply) for recipient, reply in error.recipients.items()}
            return dict.fromkeys(recipients, "the server closed the connection") | replies
        except (OSError, MonitorError) as error:
            self.close()
            description = smtp.describe_smtp_error(error)
            if isinstance(error.__context__, TimeoutError):
                self._connection_error = DeliveryError(description)
            return dict.fromkeys(recipients, description)
        return {recipient: smtp.describe_rejection(*reply) for recipient, reply in rejected.items()}

    def test_connection(self) -> None:
        if not self._output_directory:
            self._get_connection()

    def close(self) -> None:
        if server := self._server:
            self._server = None
            with suppress(OSError):
                server.quit()
            server.close()

    def _get_connection(self) -> smtplib.SMTP:
        if self._connection_error:
            raise self._connection_error
        try:
            self._server = self._server or smtp.connect_smtp(self._settings, self._ca_file)
        except DeliveryError as error:
            self._connection_error = error
            raise
        return self._server

    def _build_addressed_email(self, message: RenderedMessage, recipients: list[str], token: str) -> EmailMessage:
        email = message.build_email()
        email.set_raw("Subject", _fold_subject(message.subject))
        email["From"] = self._settings.sender
        email["To"] = ", ".join(recipients)
        email["Date"] = formatdate(localtime=True)
        email["Message-ID"] = f"<{token}@{parseaddr(self._settings.sender)[1].rpartition('@')[2]}>"
        email["Auto-Submitted"] = "auto-generated"
        return email


@register_channel_factory
def create_mail_channels(config: Config) -> list[MailChannel]:
    return [MailChannel(config.email, config)] if config.email else []


def _fold_subject(subject: str) -> str:
    """Fold `subject`. EmailMessage would put a space before one that just fills a line, which breaks filters."""
    # Users' text must not be decoded as an RFC 2047 encoded word.
    return Header(to_single_line(subject).replace("=?", "= ?"), header_name="Subject").encode()


def _build_file_stem(title: str) -> str:
    return re.sub(r"\W+", "-", title)[:_MAX_FILE_STEM_LENGTH].strip("-").lower()
