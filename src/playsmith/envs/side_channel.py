"""Messages of your own between Python and a Unity game."""

from collections import deque
from collections.abc import Callable
from operator import attrgetter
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
        self._playsmith = Outbox()

    def send(self, payload: bytes) -> None:
        """Send a message to every copy of the game, with its next step."""
        self._playsmith.put(bytes(payload))

    def receive(self, payload: bytes) -> None:
        """Called with each message from a game."""


class Outbox:
    """A side channel's unsent messages, in a queue for each copy of the game."""

    def __init__(self) -> None:
        self._early: deque[bytes] = deque()  # sent before any game was there to get them
        self._queues: dict[object, deque[bytes]] = {}

    def put(self, payload: bytes) -> None:
        for queue in self._queues.values() or [self._early]:
            queue.append(payload)

    def subscribe(self, game: object) -> None:
        self._queues[game] = deque(self._early)

    def take(self, game: object) -> list[bytes]:
        self._early.clear()
        queue = self._queues.get(game, deque())
        return [queue.popleft() for _ in range(len(queue))]  # another thread may be adding more

    def unsubscribe(self, game: object) -> None:
        self._queues.pop(game, None)


outbox_of: Callable[[SideChannel], Outbox] = attrgetter("_playsmith")
