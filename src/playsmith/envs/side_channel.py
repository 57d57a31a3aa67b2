"""Messages of your own between Python and a Unity game."""

from collections import deque
from uuid import UUID

from playsmith.errors import PlaysmithError


class SideChannel:
    """The other end of the C# `SideChannel` that has the same id. Subclass it to `receive`.

    Unity's messages are little-endian, and a string is an int32 length and then ASCII.
    """

    def __init__(self, channel_id: str | UUID) -> None:
        try:
            self.id = UUID(str(channel_id))
        except ValueError:
            raise PlaysmithError(
                f"{channel_id!r} is not a UUID. Copy the ChannelId of the game's C# side channel."
            ) from None
        self._early: deque[bytes] = deque()  # sent before any game was there to get them
        self._queues: list[deque[bytes]] = []

    def send(self, payload: bytes) -> None:
        """Send to every copy of the game, with its next step."""
        for queue in self._queues or [self._early]:
            queue.append(bytes(payload))

    def receive(self, payload: bytes) -> None:
        """Called with each message from a game."""

    def _subscribe(self) -> deque[bytes]:
        self._queues.append(deque(self._early))
        return self._queues[-1]

    def _unsubscribe(self, queue: deque[bytes]) -> None:
        self._queues = [each for each in self._queues if each is not queue]
