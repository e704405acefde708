"""XOAUTH2 with tokens from a real HTTPS token endpoint on loopback."""

import base64
import json
import logging
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, unquote

import pytest

from monitor.core.serialization import to_json
from monitor.errors import ConfigError
from tests.notifications.channels.support import (
    OWNER,
    LoginServer,
    build_config,
    create_tls_context,
    send_mail,
    serve_http,
)

pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data")

CLIENT_SECRET, TOKEN_PREFIX = "cl1ent~s3cret+/=", "acc3ss-t0ken"
SCOPE = "https://mail.example.com/.default"


class TokenEndpoint(BaseHTTPRequestHandler):
    """Issues tokens as long as Microsoft's. Each makes the mail server reject the one before it."""

    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        credentials = unquote(base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode())
        self.server.requests.append((credentials, form))
        token = self.server.mail_server.secret = f"{TOKEN_PREFIX}-{len(self.server.requests)}-{'x' * 1800}"
        status, body = self.server.reply or (200, {"access_token": token, "token_type": "Bearer", "expires_in": 3599})
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def endpoint(start_server, authority, login, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", login["ca_file"])
    monkeypatch.setenv("CLIENT_SECRET", CLIENT_SECRET)
    with serve_http(TokenEndpoint) as endpoint:
        endpoint.tls_context, endpoint.requests, endpoint.reply = create_tls_context(authority), [], None
        endpoint.mail_server = start_server(LoginServer(tls_context=endpoint.tls_context))
        client = {"client_id": "monitor-app", "client_secret_env": "CLIENT_SECRET", "scope": SCOPE}
        oauth = {"token_url": f"https://{endpoint.address}/token", **client}
        del login["password_env"]
        endpoint.settings = endpoint.mail_server.build_settings(**login, oauth=oauth)
        yield endpoint


def test_send_after_token_expired_fetches_another(endpoint):
    for _ in range(2):
        assert send_mail(endpoint.settings) == {}
        endpoint.mail_server.secret = "every token has expired"
    expected = (f"monitor-app:{CLIENT_SECRET}", {"grant_type": ["client_credentials"], "scope": [SCOPE]})
    assert (endpoint.requests, len(endpoint.mail_server.messages)) == ([expected] * 2, 2)


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ((401, {"error": "invalid_client", "error_description": f"AADSTS7000222: {CLIENT_SECRET}"}), "(AADSTS7000222)"),
        ((400, {"error": "invalid_scope"}), "invalid_scope; check scope"),
        ((400, {"error": CLIENT_SECRET}), "it refused the request"),
        ((503, CLIENT_SECRET), "HTTP 503"),
        ((200, "<html>Sign in</html>"), "no access token"),
        ((200, {"token_type": "Bearer"}), "no access token"),
        ((307, ""), "no access token"),
    ],
)
def test_send_without_token_gives_the_cause_without_the_secret(endpoint, reply, reason):
    endpoint.reply = reply
    error = send_mail(endpoint.settings)[OWNER]
    assert (reason in error, CLIENT_SECRET in error, len(endpoint.requests)) == (True, False, 1), error


def test_send_with_untrusted_token_endpoint_sends_no_secret(endpoint, monkeypatch):
    monkeypatch.delenv("REQUESTS_CA_BUNDLE")
    assert "certificate was not accepted" in send_mail(endpoint.settings)[OWNER]
    assert endpoint.requests == []


def test_run_with_oauth_writes_no_secret_or_token_anywhere(project, endpoint, caplog, capsys):
    caplog.set_level(logging.DEBUG)
    project.configure(email=endpoint.settings)
    project.write_file("periods/2026-01.csv", "not a table")
    endpoint.reply = (401, {"error": "invalid_client", "error_description": CLIENT_SECRET})
    failed = project.run()
    assert "invalid_client" in failed.models["churn"].undelivered[0]
    endpoint.reply = None
    assert project.run().sent == 1

    # mail.log is the test server's.
    logged = [record.getMessage() for record in caplog.records if record.name != "mail.log"]
    output = "".join([*logged, *capsys.readouterr(), to_json(failed), str(endpoint.mail_server.messages[0])]).encode()
    contents = [output, *(path.read_bytes() for path in project.directory.rglob("*") if path.is_file())]
    assert not [
        secret for secret in (CLIENT_SECRET, TOKEN_PREFIX) for content in contents if secret.encode() in content
    ]


@pytest.mark.parametrize("url", ["http://127.0.0.1/token", "https://app:p4ss@127.0.0.1/token"])
def test_oauth_config_unsafe_token_url_is_rejected_without_quoting_it(url):
    oauth = {"token_url": url, "client_id": "app", "client_secret_env": "CLIENT_SECRET"}
    with pytest.raises(ConfigError, match=r"oauth\.token_url: give an https:// URL") as raised:
        build_config({"host": "127.0.0.1", "from": OWNER, "to": OWNER, "username": "monitor", "oauth": oauth})
    assert "p4ss" not in str(raised.value)
