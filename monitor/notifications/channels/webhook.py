"""Slack, Teams, JSON and the other webhooks that Apprise supports."""

import logging
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

from monitor.config import Config, WebhookConfig
from monitor.core.formatting import to_single_line
from monitor.errors import DeliveryError, MonitorError, import_extra
from monitor.notifications.channels.http import describe_http_status, describe_request_error
from monitor.notifications.channels.registry import register_channel_factory
from monitor.notifications.channels.secrets import read_secret
from monitor.notifications.message import PermanentRejection, RenderedMessage
from monitor.schemas.result import Status

# A receiver that answers after the timeout has usually processed the message, and would get a copy from every run.
READ_TIMEOUT_SECONDS = 120

_NOTIFY_TYPES = {"green": "success", "pending": "info", "amber": "warning", "red": "failure"}
_PASSWORD_OVER_HTTP = re.compile(r"\b(json|xml|form)://[^/?]*@", re.IGNORECASE)
_GENERIC_URL_QUERY = re.compile(r"(?:json|xml|form)s?://[^?]*\?(\S+)", re.IGNORECASE)
# Apprise reads a parameter with one of these prefixes as a header, a query parameter or a field of the payload.
_APPRISE_PREFIXES = ("+", " ", "-", ":")
_PERMANENT_STATUS_CODES = (404, 410)
_STATUS_HINTS = {
    **dict.fromkeys((301, 302, 303, 307, 308), "; use the URL to which it redirects"),
    **dict.fromkeys((401, 403), "; check the URL's token or signature"),
    **dict.fromkeys(_PERMANENT_STATUS_CODES, "; the URL is wrong, or the webhook was deleted"),
}


class _FailureRecorder(logging.Filter):
    """Discards Apprise's log records, which quote the URL. They alone hold a failure's cause, so that is kept."""

    def __init__(self) -> None:
        super().__init__()
        self.description = "it could not be reached, or did not accept the message"
        self.is_timeout = False

    def filter(self, record: logging.LogRecord) -> bool:
        from requests import RequestException, Timeout

        # Apprise logs a connection error from inside its exception handler.
        if isinstance(error := sys.exception(), RequestException):
            self.description, self.is_timeout = describe_request_error(error), isinstance(error, Timeout)
        elif record.levelno >= logging.WARNING and (match := re.search(r"error=(\d{3})\b", record.getMessage())):
            code = int(match[1])
            description = describe_http_status(code) + _STATUS_HINTS.get(code, "")
            self.description = PermanentRejection(description) if code in _PERMANENT_STATUS_CODES else description
        return False


@contextmanager
def _intercept_apprise_log() -> Iterator[_FailureRecorder]:
    logger, recorder = logging.getLogger("apprise"), _FailureRecorder()
    logger.addFilter(recorder)
    try:
        yield recorder
    finally:
        logger.removeFilter(recorder)


class WebhookChannel:
    """A webhook. Its URL is a secret, so it is identified by the name of the environment variable."""

    is_digest = False

    def __init__(self, settings: WebhookConfig) -> None:
        self._settings = settings
        # A receiver that times out is tried once per run, not once per message.
        self._timeout_error: str | None = None

    @property
    def name(self) -> str:
        return f"webhook {self._settings.url_env}"

    def list_recipients(self, model: str, level: Status) -> list[str]:
        return [self.name] if self._settings.matches(model, level) else []

    def send(self, message: RenderedMessage, recipients: list[str], token: str) -> dict[str, str]:
        if self._timeout_error:
            return {self.name: self._timeout_error}
        with _intercept_apprise_log() as failure:
            try:
                notifier = self._create_notifier()
            except MonitorError as error:
                return {self.name: str(error)}
            # A Teams card is Markdown, in which a single line break is only a space.
            is_teams = any("workflows" in (service.secure_protocol or ()) for service in notifier)
            is_sent = notifier.notify(
                title=to_single_line(message.subject),
                body=re.sub(r"\n+", "\n\n", message.text) if is_teams else message.text,
                notify_type=_NOTIFY_TYPES[message.status],
                body_format="text",
            )
        self._timeout_error = failure.description if failure.is_timeout else None
        return {} if is_sent else {self.name: failure.description}

    def test_connection(self) -> None:
        with _intercept_apprise_log():
            self._create_notifier()

    def close(self) -> None:
        """Do nothing: each request has its own connection."""

    def _create_notifier(self) -> Any:
        variable = self._settings.url_env
        url = read_secret(variable)
        if match := _PASSWORD_OVER_HTTP.search(url):
            raise DeliveryError(f"credentials are never sent unencrypted; start {variable} with {match[1]}s://")
        apprise = import_extra("apprise", "webhooks")
        # A redirected POST is repeated as a GET without the message, and its 200 would count as a delivery.
        notifier = apprise.Apprise(asset=apprise.AppriseAsset(http_redirects=False, service_timeout=0))
        if not notifier.add(url):
            raise DeliveryError(
                f"{variable} does not hold a URL that apprise knows; for a JSON webhook, write jsons:// for https://"
            )
        if not re.search(r"[?&]rto=", url):
            for service in notifier:
                service.socket_read_timeout = READ_TIMEOUT_SECONDS
        if len(notifier) == 1 and (match := _GENERIC_URL_QUERY.match(url.strip())):
            _restore_query(notifier[0], match[1])
        return notifier


def _restore_query(service: Any, query: str) -> None:
    """Send the parameters of `query` that are not Apprise's own options as they were given. Apprise drops them."""
    options = {*service.template_args, "user", "pass", "password", "port"}
    parameters = [
        parameter
        for parameter in query.split("&")
        if (name := unquote(parameter.partition("=")[0]).lower()) not in options
        and not name.startswith(_APPRISE_PREFIXES)
    ]
    if parameters:
        service.fullpath = f"{service.fullpath or '/'}?{'&'.join(parameters)}"


@register_channel_factory
def create_webhook_channels(config: Config) -> list[WebhookChannel]:
    return [WebhookChannel(settings) for settings in config.webhooks]
