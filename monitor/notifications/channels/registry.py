"""The interface of a channel, and the registry of the factories that create channels from the config."""

from collections.abc import Callable, Sequence
from typing import Protocol

from monitor.config import Config
from monitor.notifications.message import RenderedMessage
from monitor.schemas.result import Status


class Channel(Protocol):
    @property
    def name(self) -> str:
        """A description that contains no secret."""

    @property
    def is_digest(self) -> bool:
        """Whether a recipient gets one message for all models of a run, rather than one for each."""

    def list_recipients(self, model: str, level: Status) -> list[str]:
        """Return the recipients of a notification at `level`, by names that are safe to store and show."""

    def send(self, message: RenderedMessage, recipients: list[str], token: str) -> dict[str, str]:
        """Send `message`, and return the error for each recipient that did not receive it.

        `token` identifies the message's notifications, and is the same on every attempt. An error may be a
        `PermanentRejection`.
        """

    def test_connection(self) -> None:
        """Check as much as is possible without sending. Raise a `MonitorError` on failure."""

    def close(self) -> None:
        """Release any connection."""


ChannelFactory = Callable[[Config], Sequence[Channel]]

CHANNEL_FACTORIES: list[ChannelFactory] = []


def register_channel_factory(factory: ChannelFactory) -> ChannelFactory:
    """Register a function that returns the channels of one kind that a config asks for. It must not connect."""
    CHANNEL_FACTORIES.append(factory)
    return factory
