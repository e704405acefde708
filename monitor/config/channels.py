"""The settings of notification channels, and of routing to them."""

import re
from email.utils import getaddresses
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from monitor.config.field_types import CaseInsensitive, EnvironmentVariable, Names, wrap_in_list
from monitor.config.section import ConfigSection

_DEFAULT_PORTS = {"starttls": 587, "tls": 465, "none": 25}
# ASCII only: a server without SMTPUTF8 rejects the whole message if one address is not ASCII.
_ADDRESS_PATTERN = re.compile(r"(?!.*=\?)[\w!#$%&'*+/=?^`{|}~.-]+@[\w.-]+", re.ASCII)


def _parse_addresses(value: Any) -> tuple[str, ...]:
    """Return the addresses, without display names, in a list or in a comma- or semicolon-separated string."""
    addresses = []
    for entry in wrap_in_list(value):
        line = str(entry).replace(";", ",").strip(" ,")
        for _, address in getaddresses([line]) or [("", "")]:
            if not line.isprintable() or not _ADDRESS_PATTERN.fullmatch(address):
                raise ValueError(f"{entry!r} is not an e-mail address; write it like risk@example.com, in ASCII")
            addresses.append(address)
    return tuple(addresses)


def _validate_sender(sender: str) -> str:
    if len(_parse_addresses(sender)) != 1 or "=?" in sender or sender[-1] in ",;":
        raise ValueError(f"give one address, with or without a display name; got {sender!r}")
    return sender


def _validate_host(host: str) -> str:
    # The message omits the value, which may be a URL with a password.
    if not re.fullmatch(r"[\w.-]+|[0-9a-fA-F:]*:[0-9a-fA-F]*:[0-9a-fA-F]*", host):
        raise ValueError("give only the server's name, such as smtp.example.com; set the port with the key port")
    return host


def _validate_token_url(url: str) -> str:
    # The message omits the value, which may contain a secret.
    if not re.fullmatch(r"(?i)https://[^/?#@\s]+(/\S*)?", url):
        raise ValueError("give an https:// URL without a username or password; secrets are never sent unencrypted")
    return url


Addresses = Annotated[tuple[str, ...], BeforeValidator(_parse_addresses)]


class ChannelConfig(ConfigSection):
    """The base class of a channel's settings. A config that has any queues notifications."""


class RoutingFilter(ConfigSection):
    """Selects the notifications of `models` (by default, all) whose status is at least `level`."""

    models: Names | None = None
    level: Annotated[Literal["all", "amber", "red"], CaseInsensitive] = "all"

    def matches(self, model: str, status: str) -> bool:
        return (self.models is None or model in self.models) and (self.level == "all" or status in (self.level, "red"))


class EmailRoute(RoutingFilter):
    to: Addresses = Field(min_length=1)


class WebhookConfig(RoutingFilter, ChannelConfig):
    url_env: EnvironmentVariable


class OAuthConfig(ConfigSection):
    """An OAuth 2.0 client that gets access tokens with the client credentials grant."""

    token_url: Annotated[str, AfterValidator(_validate_token_url)]
    client_id: Annotated[str, Field(min_length=1)]
    client_secret_env: EnvironmentVariable
    scope: str | None = None


class EmailConfig(ChannelConfig):
    sender: Annotated[str, AfterValidator(_validate_sender)] = Field(alias="from")
    to: Addresses = ()
    routes: tuple[EmailRoute, ...] = ()
    digest: bool = False
    host: Annotated[str, AfterValidator(_validate_host)] | None = None
    port: Annotated[int, Field(gt=0, lt=65536)] | None = None
    security: Annotated[Literal["starttls", "tls", "none"], CaseInsensitive] = "starttls"
    ca_file: Path | None = None
    username: Annotated[str, Field(min_length=1)] | None = None
    password_env: EnvironmentVariable | None = None
    token_env: EnvironmentVariable | None = None
    oauth: OAuthConfig | None = None
    timeout: float = Field(default=30, gt=0)
    folder: Path | None = None

    @model_validator(mode="after")
    def _validate_consistency(self) -> Self:
        if (self.host is None) == (self.folder is None):
            raise ValueError("set either host, to send mail, or folder, to save it as .eml files")
        if not self.to and not self.routes:
            raise ValueError("nobody would get the mail; set to, or add [[email.routes]]")
        credentials = [setting for setting in (self.password_env, self.token_env, self.oauth) if setting]
        if len(credentials) != (self.username is not None):
            raise ValueError("to log in, set username and one of password_env and token_env, or [email.oauth]")
        if self.username is not None and self.security == "none":
            raise ValueError('credentials are never sent unencrypted; set security to "starttls" or "tls"')
        return self

    @property
    def server_port(self) -> int:
        return self.port or _DEFAULT_PORTS[self.security]

    def list_recipients(self, model: str, status: str) -> list[str]:
        """Return the recipients of a notification, without case-insensitive duplicates."""
        routed = (address for route in self.routes if route.matches(model, status) for address in route.to)
        return list({address.lower(): address for address in (*self.to, *routed)}.values())
