from contextlib import ExitStack

import pytest
import trustme

from tests.notifications.channels.support import SECRET


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture
def start_server(monkeypatch):
    # RFC 4954 allows a response to a challenge to be this long.
    monkeypatch.setattr("aiosmtpd.smtp.SMTP.line_length_limit", 12288)
    with ExitStack() as stack:

        def start(server):
            stack.callback(server.stop)
            return server.start()

        yield start


@pytest.fixture
def login(authority, tmp_path, monkeypatch):
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SMTP_SECRET", SECRET)
    secure = {"security": "starttls", "ca_file": str(tmp_path / "ca.pem")}
    return secure | {"username": "monitor", "password_env": "SMTP_SECRET"}
