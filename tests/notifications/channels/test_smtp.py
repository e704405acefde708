"""The connection to real SMTP servers on loopback: encryption, certificates, logins and rejections."""

import asyncio
import email
import email.policy
import socket

import pytest
import trustme
from hypothesis import example, given
from hypothesis import strategies as st

from monitor.core.serialization import to_json
from monitor.errors import ConfigError, DeliveryError
from monitor.notifications.channels import open_channels
from monitor.notifications.message import PermanentRejection
from tests.notifications.channels.support import (
    OWNER,
    SECRET,
    LoginServer,
    build_config,
    build_message,
    create_tls_context,
    send_mail,
)
from tests.support import MailServer, make_customers

pytestmark = pytest.mark.filterwarnings("ignore:Requiring AUTH while not requiring TLS", "ignore:Session.login_data")

HEAD = "head@example.com"


def test_send_through_plain_relay_sets_every_header(mail_server):
    assert send_mail(mail_server.build_settings(**{"from": "Modèle monitor <monitor@example.com>"})) == {}
    (message,) = mail_server.messages
    assert message["From"] == "Modèle monitor <monitor@example.com>"
    assert (message["To"], message["Message-ID"]) == (OWNER, "<0123456789@example.com>")
    assert message["Date"].datetime.tzinfo
    assert message["Auto-Submitted"] == "auto-generated"


@pytest.mark.parametrize("password", [SECRET, "pässwörd €"])
def test_send_with_starttls_and_password_delivers(start_server, authority, login, monkeypatch, password):
    monkeypatch.setenv("SMTP_SECRET", f"{password}\n")
    server = start_server(LoginServer(password, tls_context=create_tls_context(authority), require_starttls=True))
    assert send_mail(server.build_settings(**login)) == {}
    assert (server.received_secrets, server.envelopes) == ([password], [[OWNER]])


@pytest.mark.parametrize(
    "password", [SECRET, "pässwörd €", "x" * 600, "é" * 300], ids=["ascii", "utf8", "long", "both"]
)
@pytest.mark.parametrize("excluded", ["PLAIN", "LOGIN"])
def test_send_with_one_mechanism_accepts_any_password(start_server, authority, login, monkeypatch, password, excluded):
    monkeypatch.setenv("SMTP_SECRET", password)
    server = LoginServer(password, tls_context=create_tls_context(authority), auth_exclude_mechanism=[excluded])
    assert send_mail(start_server(server).build_settings(**login)) == {}
    assert server.received_secrets == [password]


def test_send_with_implicit_tls_and_password_delivers(start_server, authority, login):
    # aiosmtpd counts only STARTTLS as encryption.
    server = start_server(LoginServer(ssl_context=create_tls_context(authority), auth_require_tls=False))
    assert send_mail(server.build_settings(**login | {"security": "tls"})) == {}
    assert server.envelopes == [[OWNER]]


@pytest.mark.parametrize("token", [SECRET, "x" * 2000], ids=["short", "long"])
def test_send_with_xoauth2_delivers_until_the_token_expires(start_server, authority, login, monkeypatch, token):
    monkeypatch.setenv("SMTP_SECRET", token)
    server = start_server(LoginServer(token, tls_context=create_tls_context(authority)))
    settings = server.build_settings(**login | {"password_env": None, "token_env": "SMTP_SECRET"})
    assert send_mail(settings) == {}
    server.secret = "a newer token"
    assert "the login was refused (535)" in send_mail(settings)[OWNER]
    assert len(server.messages) == 1


@pytest.mark.parametrize("security", ["starttls", "tls"])
@pytest.mark.parametrize("defect", ["unknown authority", "another name", "expired"])
def test_send_with_invalid_certificate_sends_no_password(start_server, authority, login, security, defect):
    long_ago = email.utils.parsedate_to_datetime("1 Jan 2020 00:00 +0000")
    context = {
        "unknown authority": create_tls_context(trustme.CA()),
        "another name": create_tls_context(authority, "mail.example.com"),
        "expired": create_tls_context(authority, not_after=long_ago),
    }[defect]
    server = start_server(
        LoginServer(auth_require_tls=False, **{"ssl_context" if security == "tls" else "tls_context": context})
    )
    assert (
        "its certificate was not accepted" in send_mail(server.build_settings(**login | {"security": security}))[OWNER]
    )
    assert server.received_secrets == server.messages == []


def test_send_to_server_without_starttls_sends_no_password(start_server, login):
    server = start_server(LoginServer(auth_require_tls=False))
    assert "STARTTLS extension not supported" in send_mail(server.build_settings(**login))[OWNER]
    assert server.received_secrets == server.messages == []


def test_send_after_rejected_login_does_not_log_in_again(start_server, authority, login):
    server = start_server(LoginServer("another", tls_context=create_tls_context(authority)))
    with open_channels(build_config(server.build_settings(**login))) as (channel,):
        with pytest.raises(DeliveryError, match=r"the login was refused \(535\)"):
            channel.test_connection()
        attempts = len(server.received_secrets)
        assert "the login was refused" in channel.send(build_message(), [OWNER], "token")[OWNER]
    assert len(server.received_secrets) == attempts > 0


def test_run_with_wrong_password_writes_it_nowhere_and_delivers_later(project, start_server, authority, login):
    server = start_server(LoginServer("another", tls_context=create_tls_context(authority)))
    project.configure(email=server.build_settings(**login))
    project.write_file("periods/2026-01.csv", make_customers())
    failed = project.run_command("run")
    assert failed.returncode == 1
    assert "the login was refused" in failed.stderr
    assert SECRET not in failed.stdout + failed.stderr + to_json(project.monitor.status())

    server.secret = SECRET
    assert project.run().sent == 1
    written = [path for path in project.directory.rglob("*") if path.is_file()]
    assert {"monitor.duckdb", "report.html"} <= {path.name for path in written}
    assert not [path for path in written if SECRET.encode() in path.read_bytes()]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"password_env": "UNSET_SECRET"}, "the environment variable UNSET_SECRET is not set"),
        ({"ca_file": "absent.pem"}, "ca_file does not exist"),
        ({"ca_file": None}, "for a private CA, set ca_file"),
        ({"security": "tls"}, "check security, port"),
    ],
)
def test_send_with_wrong_setting_names_it(start_server, authority, login, change, reason):
    server = start_server(LoginServer(tls_context=create_tls_context(authority)))
    assert reason in send_mail(server.build_settings(**login | change))[OWNER]


def test_send_to_silent_server_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings = MailServer().build_settings(port=silent.getsockname()[1], timeout=0.2)
        assert "did not answer in time" in send_mail(settings)[OWNER]


class SlowServer(MailServer):
    """Keeps each message, and only then takes its time to say so."""

    async def handle_DATA(self, *arguments):  # noqa: N802
        reply = await super().handle_DATA(*arguments)
        await asyncio.sleep(1.2)
        return reply


def test_send_with_final_reply_later_than_timeout_is_delivered(start_server):
    server = start_server(SlowServer())
    assert send_mail(server.build_settings(timeout=1)) == {}


def test_send_after_final_reply_timed_out_does_not_try_the_server_again(start_server, monkeypatch):
    monkeypatch.setattr("monitor.notifications.channels.smtp.DATA_TIMEOUT_SECONDS", 0)
    server = start_server(SlowServer())
    with open_channels(build_config(server.build_settings(timeout=0.6))) as (channel,):
        for token in ("first", "second"):
            assert "did not answer in time" in channel.send(build_message(), [OWNER], token)[OWNER]
    assert len(server.messages) <= 1


@pytest.mark.parametrize(("code", "is_permanent"), [(550, True), (553, True), (450, False), (552, False)])
def test_send_rejected_recipient_is_permanent_by_reply_code(start_server, code, is_permanent):
    class RejectingServer(MailServer):
        async def handle_RCPT(self, *arguments):  # noqa: N802
            return f"{code} rejected"

    error = send_mail(start_server(RejectingServer()).build_settings())[OWNER]
    assert isinstance(error, PermanentRejection) == is_permanent


def test_send_with_one_rejected_recipient_fails_only_for_it(mail_server):
    mail_server.refused.add(HEAD)
    rejection = {HEAD: "the server said 550 no such user"}
    assert send_mail(mail_server.build_settings(), [HEAD, OWNER]) == rejection
    assert send_mail(mail_server.build_settings(), [HEAD]) == rejection
    assert mail_server.envelopes == [[OWNER]]


def test_send_when_server_closes_connection_fails_for_every_recipient(start_server):
    class ClosingServer(MailServer):
        async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
            return "421 going down" if address == HEAD else "250 OK"

    assert set(send_mail(start_server(ClosingServer()).build_settings(), [OWNER, HEAD])) == {OWNER, HEAD}


def test_send_oversized_message_fails(start_server):
    assert "552" in send_mail(start_server(MailServer(data_size_limit=100)).build_settings())[OWNER]


@pytest.fixture(scope="module")
def mail_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("mail")


@given(st.lists(st.text(max_size=30) | st.sampled_from(["\r\nBcc: x@example.com", "=?", "?=", "\0"]), max_size=6))
@example(["=?utf-8?q?=0D=0ABcc:_x@example.com?="])
@example(["../../outside", "顧" * 150, "\udcff\u202e\x1b[31m"])
def test_send_with_any_subject_adds_no_header_and_stays_in_the_directory(mail_directory, pieces):
    settings = {"folder": str(mail_directory), "from": "monitor@example.com", "to": OWNER}
    assert send_mail(settings, subject=f"churn {''.join(pieces)}") == {}
    (path,) = mail_directory.iterdir()
    message = email.message_from_bytes(path.read_bytes(), policy=email.policy.default)
    path.unlink()
    assert message.keys()[3:] == ["Subject", "From", "To", "Date", "Message-ID", "Auto-Submitted"]
    assert message["Subject"].startswith("churn")
    assert message["Subject"].isprintable()
    assert message.get_content().strip() == "The verdict."


@pytest.mark.parametrize("word", ["fell", "≈ 0.4", "Modèle élevé"])
def test_send_subject_of_any_length_arrives_unchanged(mail_server, word):
    subjects = [f"churn 2026-03 Red: {f'{word} ' * 40}"[:length].strip() for length in range(60, 160, 5)]
    with open_channels(build_config(mail_server.build_settings())) as (channel,):
        for subject in subjects:
            channel.send(build_message(subject), [OWNER], "token")
    assert mail_server.subjects == subjects


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"username": "monitor", "password_env": "SMTP_SECRET"}, "never sent unencrypted"),
        ({"security": "tls", "username": "monitor"}, "one of password_env and token_env"),
        ({"password": "p4ss!word"}, "Secrets come from the environment"),
        ({"password_env": "p4ss!word"}, "the name of an environment variable"),
        ({"host": "smtp://monitor:p4ss!word@example.com"}, "only the server's name"),
        ({"host": "smtp.example.com:587"}, "only the server's name"),
        ({"to": ["owner"]}, "not an e-mail address"),
        ({"to": ["a@example.com b@example.com"]}, "not an e-mail address"),
        ({"to": ["a@example.com\nBcc: b@example.com"]}, "not an e-mail address"),
        ({"to": ["zoë@example.com"]}, "in ASCII"),
        ({"to": []}, "nobody would get the mail"),
        ({"routes": [{"to": [], "level": "red"}]}, "routes.0.to"),
        ({"routes": [{"to": HEAD, "models": "chrun"}]}, "Did you mean 'churn'"),
        ({"from": "a@example.com, b@example.com"}, "give one address"),
    ],
)
def test_email_config_invalid_setting_is_rejected_without_quoting_a_secret(change, expected):
    with pytest.raises(ConfigError, match=expected) as raised:
        build_config(MailServer().build_settings(**change))
    assert "p4ss" not in str(raised.value)


def test_email_config_outlook_address_list_is_split_and_deduplicated():
    pasted = "Owner <owner@example.com>; head@example.com;"
    settings = MailServer().build_settings(to=pasted, routes=[{"to": "HEAD@example.com"}])
    assert [address.lower() for address in build_config(settings).email.list_recipients("churn", "red")] == [
        OWNER,
        HEAD,
    ]
