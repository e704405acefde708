"""Servers and messages for the tests of channels."""

import base64
import email.policy
import ssl
import threading
from contextlib import contextmanager
from email.message import EmailMessage
from http.server import ThreadingHTTPServer

from aiosmtpd.smtp import AuthResult

from monitor.config import Config
from monitor.config.loading import validate_section
from monitor.notifications.channels import open_channels
from monitor.notifications.message import RenderedMessage
from tests.support import MailServer

OWNER = "owner@example.com"
SECRET = "correct-horse-battery"


class LoginServer(MailServer):
    """Records every secret that it receives, and quotes a wrong one in its reply, as some servers do."""

    def __init__(self, secret=SECRET, **options):
        super().__init__(authenticator=self._check_credentials, auth_required=True, **options)
        self.secret, self.received_secrets = secret, []

    def _check_credentials(self, server, session, envelope, mechanism, credentials):
        self.received_secrets.append(password := credentials.password.decode())
        if (credentials.login, password) == (b"monitor", self.secret):
            return AuthResult(success=True)
        return AuthResult(success=False, handled=False, message=f"535 {password} is wrong")

    async def auth_XOAUTH2(self, server, arguments):  # noqa: N802
        # aiosmtpd itself rejects a command of more than 512 octets.
        response = base64.b64decode(arguments[1]) if arguments[1:] else await server.challenge_auth("")
        self.received_secrets.append(initial_response := response.decode())
        if initial_response == f"user=monitor\1auth=Bearer {self.secret}\1\1":
            return AuthResult(success=True)
        await server.challenge_auth('{"status": "401"}')
        return AuthResult(success=False, handled=False)


@contextmanager
def serve_http(handler):
    """Yield a server on loopback. It uses TLS while its `tls_context` is set."""

    class Server(ThreadingHTTPServer):
        tls_context = None

        def get_request(self):
            connection, address = super().get_request()
            return self.tls_context.wrap_socket(
                connection, server_side=True
            ) if self.tls_context else connection, address

    with Server(("127.0.0.1", 0), handler) as server:
        server.address = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


def create_tls_context(authority, name="127.0.0.1", **options):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(name, **options).configure_cert(context)
    return context


def build_config(settings):
    model = {"score": "s", "outcome": "y", "test": "test.csv", "periods": "*.csv"}
    email_settings = {key: value for key, value in settings.items() if value is not None}
    return validate_section(Config, {"models": {"churn": model}, "email": email_settings}, "monitor.toml")


def build_message(subject="churn 2026-03 Red"):
    def build_email():
        message = EmailMessage(policy=email.policy.SMTP)
        message.set_content("The verdict.")
        return message

    return RenderedMessage(subject, "The verdict.", "red", build_email)


def send_mail(settings, recipients=(OWNER,), subject="churn 2026-03 Red"):
    with open_channels(build_config(settings)) as (channel,):
        return channel.send(build_message(subject), list(recipients), "0123456789")
