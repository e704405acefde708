"""Webhooks through apprise, against real HTTP and HTTPS servers on loopback."""

import json
import logging
import time
from http.server import BaseHTTPRequestHandler

import pytest

from monitor.config import WebhookConfig
from monitor.errors import ConfigError, DeliveryError
from monitor.notifications.channels.webhook import WebhookChannel
from monitor.notifications.message import PermanentRejection, RenderedMessage
from tests.notifications.channels.support import create_tls_context, serve_http
from tests.support import find_free_port, make_customers

TOKEN = "s3cr3tT0ken"
TEXT = "[a link](https://example.com) moved\n\nKS: 0.2\nGini: 0.3"
MESSAGE = RenderedMessage("churn 2026-03 Red:\nKS fell", TEXT, "red", build_email=None)


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        payload = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.status == 200:
            self.server.posts.append((self.path, payload))
        time.sleep(self.server.delay)
        self.send_response(self.server.status)
        self.send_header("Location", "/login")
        self.end_headers()

    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serve_http(Receiver) as server:
        server.posts, server.status, server.delay = [], 200, 0
        yield server


@pytest.fixture
def channel():
    return WebhookChannel(WebhookConfig(url_env="HOOK"))


def test_run_failed_json_webhook_is_retried_independently_of_mail(project, server, mail_server, monkeypatch):
    monkeypatch.setenv("HOOK", f"json://{server.address}/{TOKEN}")
    hooks = [{"url_env": "HOOK", "level": "red"}, {"url_env": "HOOK", "models": "churn", "level": "amber"}]
    project.configure(webhooks=hooks, email=mail_server.build_settings())
    project.write_file("periods/2026-01.csv", make_customers(seed=2, signal=0.0))
    server.status = 500
    failed = project.run()
    assert failed.failed
    assert "to webhook HOOK" in failed.models["churn"].undelivered[0]

    server.status = 200
    project.write_file("periods/2026-02.csv", make_customers(seed=10))
    assert [project.run().sent for _ in range(2)] == [1, 0]
    ((path, payload),) = server.posts
    # The red report was delayed, and arrives when the model has recovered.
    assert (path, payload["type"]) == (f"/{TOKEN}", "success")
    assert payload["title"].startswith("churn Green since February 2026; January 2026 was Red: ")
    assert "What to do" in payload["message"]
    assert len(mail_server.messages) == 2
    assert not [path for path in project.directory.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()]


def test_send_to_teams_posts_a_card_over_verified_tls(server, channel, authority, tmp_path, monkeypatch):
    server.tls_context = create_tls_context(authority)
    monkeypatch.setenv("HOOK", f"workflow://{server.address}/flow/{TOKEN}")
    assert "certificate was not accepted" in channel.send(MESSAGE, [channel.name], "token")["webhook HOOK"]

    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    assert channel.send(MESSAGE, [channel.name], "token") == {}
    ((_, payload),) = server.posts
    title, body = (block["text"] for block in payload["attachments"][0]["content"]["body"] if "text" in block)
    assert title.replace("\\", "") == "churn 2026-03 Red: KS fell"
    assert "[a link](" not in body
    assert body.replace("\\", "") == "[a link](https://example.com) moved\n\nKS: 0.2\n\nGini: 0.3"


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("", "HOOK is not set"),
        (f"http://{{}}/{TOKEN}", "does not hold a URL that apprise knows"),
        (f"json://monitor:{TOKEN}@{{}}/", "never sent unencrypted; start HOOK with jsons://"),
    ],
)
def test_send_with_invalid_url_explains_without_quoting_it(server, channel, monkeypatch, capsys, caplog, url, reason):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("HOOK", url.format(server.address))
    with pytest.raises(DeliveryError, match=reason):
        channel.test_connection()
    errors = channel.send(MESSAGE, [channel.name], "token")
    assert reason in errors["webhook HOOK"]
    assert TOKEN not in repr((errors, capsys.readouterr(), caplog.text))
    assert server.posts == []


def test_webhook_config_url_as_variable_name_is_rejected_without_quoting_it(project):
    project.configure(webhooks=[{"url_env": f"json://127.0.0.1/{TOKEN}"}])
    with pytest.raises(ConfigError, match="the name of an environment variable") as raised:
        project.run()
    assert TOKEN not in str(raised.value)


@pytest.mark.parametrize("status", [301, 302, 303, 307])
def test_send_to_redirecting_server_is_undelivered(server, channel, monkeypatch, status):
    monkeypatch.setenv("HOOK", f"json://{server.address}/{TOKEN}")
    server.status = status
    assert list(channel.send(MESSAGE, [channel.name], "token")) == [channel.name]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("/hook?code=a%2Fb+c==&Name=1&Name=2&flag", "/hook?code=a%2Fb+c==&Name=1&Name=2&flag"),
        ("?code=1", "/?code=1"),
        ("/hook?method=post&code=1&+X-Team=risk&:extra=1&-format=json", "/hook?code=1&format=json"),
    ],
)
def test_send_with_query_string_sends_it_as_given_without_apprise_options(
    server, channel, monkeypatch, query, expected
):
    monkeypatch.setenv("HOOK", f"json://{server.address}{query}")
    assert channel.send(MESSAGE, [channel.name], "token") == {}
    assert [(path, payload["message"]) for path, payload in server.posts] == [(expected, TEXT)]


@pytest.mark.parametrize(
    ("status", "reason", "is_permanent"),
    [
        (401, "HTTP 401 Unauthorized; check the URL's token", False),
        (410, "HTTP 410 Gone; the URL is wrong, or the webhook was deleted", True),
        (503, "HTTP 503 Service Unavailable", False),
        (None, "could not be reached, or closed", False),
    ],
)
def test_send_failure_gives_its_cause_without_the_url(server, channel, monkeypatch, status, reason, is_permanent):
    server.status, address = status, server.address if status else f"127.0.0.1:{find_free_port()}"
    monkeypatch.setenv("HOOK", f"json://{address}/{TOKEN}?code={TOKEN}")
    (error,) = channel.send(MESSAGE, [channel.name], "token").values()
    assert (reason in error, TOKEN in error, isinstance(error, PermanentRejection)) == (True, False, is_permanent)


def test_send_to_receiver_slower_than_apprise_default_is_delivered(server, channel, monkeypatch):
    monkeypatch.setattr("apprise.url.URLBase.socket_read_timeout", 0.05)
    monkeypatch.setenv("HOOK", f"json://{server.address}/{TOKEN}")
    server.delay = 0.2
    assert channel.send(MESSAGE, [channel.name], "token") == {}


def test_send_after_timeout_reports_it_and_does_not_try_again(server, channel, monkeypatch):
    monkeypatch.setenv("HOOK", f"json://{server.address}/{TOKEN}?rto=0.2")
    server.delay = 0.6
    assert channel.send(MESSAGE, [channel.name], "token") == {channel.name: "it did not answer in time"}
    server.delay = 0
    assert channel.send(MESSAGE, [channel.name], "token") == {channel.name: "it did not answer in time"}
