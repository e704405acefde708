"""Opens an authenticated SMTP connection with a verified certificate, and describes its errors."""

import base64
import smtplib
import ssl
from pathlib import Path
from typing import Any

from monitor.config import EmailConfig
from monitor.errors import DeliveryError, MonitorError
from monitor.notifications.channels.oauth import fetch_access_token
from monitor.notifications.channels.secrets import read_secret
from monitor.notifications.message import PermanentRejection

# The wait for the reply to a message's final dot (RFC 5321, 4.5.3.2.6). The server usually has the message by then,
# so a shorter timeout causes duplicates.
DATA_TIMEOUT_SECONDS = 600
# In octets. An initial response that would exceed it must follow a challenge instead (RFC 4954, section 4).
_MAX_COMMAND_LENGTH = 512
_CHALLENGE_CODE, _AUTHENTICATED_CODE = 334, 235


class _Client(smtplib.SMTP):
    def data(self, msg: Any) -> tuple[int, bytes]:
        assert self.sock is not None
        self.sock.settimeout(max(self.timeout, DATA_TIMEOUT_SECONDS))
        try:
            return super().data(msg)
        finally:
            # smtplib discards the socket after an error.
            if self.sock:
                self.sock.settimeout(self.timeout)


class _TlsClient(_Client, smtplib.SMTP_SSL):
    """A client whose connection is encrypted from the start."""


def connect_smtp(settings: EmailConfig, ca_file: Path | None) -> smtplib.SMTP:
    assert settings.host is not None
    server: smtplib.SMTP | None = None
    try:
        # smtplib verifies no certificate unless it is given a context.
        context = ssl.create_default_context(cafile=ca_file) if settings.security != "none" else None
        if settings.security == "tls":
            server = _TlsClient(settings.host, settings.server_port, timeout=settings.timeout, context=context)
        else:
            server = _Client(settings.host, settings.server_port, timeout=settings.timeout)
        if settings.security == "starttls":
            server.starttls(context=context)
        server.ehlo_or_helo_if_needed()
        _authenticate_user(server, settings)
    except (OSError, UnicodeError, MonitorError) as error:
        if server:
            server.close()
        # Not chained: the inner stack frames contain the password.
        raise DeliveryError(f"{settings.host}:{settings.server_port}: {describe_smtp_error(error)}") from None
    return server


def _authenticate_user(server: smtplib.SMTP, settings: EmailConfig) -> None:
    if not (username := settings.username):
        return
    if not settings.password_env:
        _exchange_credentials(server, "XOAUTH2", [f"user={username}\1auth=Bearer {_get_access_token(settings)}\1\1"])
        return
    password = read_secret(settings.password_env)
    plain_response = f"\0{username}\0{password}"
    if plain_response.isascii():
        server.login(username, password, initial_response_ok=_fits_in_command("PLAIN", plain_response))
    # smtplib encodes only ASCII, though servers accept UTF-8.
    elif "PLAIN" in server.esmtp_features.get("auth", "").upper().split():
        _exchange_credentials(server, "PLAIN", [plain_response])
    else:
        _exchange_credentials(server, "LOGIN", [username, password])


def _get_access_token(settings: EmailConfig) -> str:
    if settings.oauth:
        return fetch_access_token(settings.oauth, settings.timeout)
    assert settings.token_env is not None
    return read_secret(settings.token_env)


def _exchange_credentials(server: smtplib.SMTP, mechanism: str, responses: list[str]) -> None:
    """Authenticate with the SASL `mechanism`, answering each challenge with the next of `responses`."""
    arguments = mechanism
    if len(responses) == 1 and _fits_in_command(mechanism, responses[0]):
        arguments, responses = f"{mechanism} {_encode_response(responses[0])}", []
    code, reply = server.docmd("AUTH", arguments)
    # A further challenge carries an XOAUTH2 error, and must be answered with an empty line.
    for response in [*responses, ""]:
        if code == _CHALLENGE_CODE:
            code, reply = server.docmd(_encode_response(response))
    if code != _AUTHENTICATED_CODE:
        raise smtplib.SMTPAuthenticationError(code, reply)


def _fits_in_command(mechanism: str, initial_response: str) -> bool:
    return len(f"AUTH {mechanism} {_encode_response(initial_response)}\r\n") <= _MAX_COMMAND_LENGTH


def _encode_response(response: str) -> str:
    return base64.b64encode(response.encode()).decode()


def describe_rejection(code: int, reply: bytes | str) -> str:
    """Describe a reply to RCPT. 552 may mean "too many recipients", so it is temporary (RFC 5321, 4.5.3.1.10)."""
    description = _format_reply(code, reply)
    return PermanentRejection(description) if code >= 500 and code != 552 else description


def describe_smtp_error(error: Exception) -> str:
    match error:
        case ssl.SSLCertVerificationError():
            return f"its certificate was not accepted ({error.verify_message}); for a private CA, set ca_file"
        case ssl.SSLError():
            return f"TLS failed ({error.reason}); check security, port and ca_file"
        case smtplib.SMTPAuthenticationError():
            # The server's reply is omitted, since it may quote the credentials.
            return f"the login was refused ({error.smtp_code}); check the username and the password or token"
        case smtplib.SMTPNotSupportedError():
            return f"{str(error).rstrip('.')}; check security, port and username"
        case smtplib.SMTPServerDisconnected() | TimeoutError():
            return "the server hung up or did not answer in time; check security, port and timeout"
        case smtplib.SMTPResponseException():
            return _format_reply(error.smtp_code, error.smtp_error)
        case FileNotFoundError():
            return "ca_file does not exist"
        case OSError() if error.strerror:
            return error.strerror.lower()
        case UnicodeError():
            return "the host, username or token holds characters that cannot be sent"
        case _:
            return str(error)


def _format_reply(code: int, reply: bytes | str) -> str:
    text = reply.decode(errors="replace") if isinstance(reply, bytes) else reply
    return f"the server said {code} {' '.join(text.split())[:200]}"
