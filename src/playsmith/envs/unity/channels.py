"""Unity's built-in side channels, and the frames that carry any channel's messages."""

import math
import struct
from collections.abc import Sequence
from uuid import UUID

from playsmith.envs.opening_warnings import warn_once
from playsmith.envs.side_channel import SideChannel, outbox_of
from playsmith.errors import PlaysmithError
from playsmith.settings.game import EngineSettings
from playsmith.settings.parameters import Gaussian, MultiRange, Uniform, Values, seed_of
from playsmith.stats import Aggregation, Stats
from playsmith.wire.messages import MalformedError

ENGINE = UUID("e951342c-4f7e-11ea-b238-784f4387d1f7")
PARAMETERS = UUID("534c891e-810f-11ea-a9d0-822485860400")
STATS = UUID("a1d8f7b7-cec8-50f9-b78b-d3e165a78520")
AGGREGATIONS: tuple[Aggregation, ...] = ("mean", "last", "sum", "histogram")


def frame(channel: UUID, payload: bytes) -> bytes:
    return channel.bytes_le + struct.pack("<i", len(payload)) + payload


def unframe(data: bytes) -> list[tuple[UUID, bytes]]:
    messages, at = [], 0
    while at < len(data):
        length = int.from_bytes(data[at + 16 : at + 20], "little")
        if at + 20 + length > len(data):
            raise MalformedError("a side channel's message is cut off")
        messages.append((UUID(bytes_le=data[at : at + 16]), data[at + 20 : at + 20 + length]))
        at += 20 + length
    return messages


class Channels:
    """Writes the side channel messages for one game process, and delivers those from it."""

    def __init__(self, custom: Sequence[SideChannel]) -> None:
        self.stats = Stats()
        self._custom = {channel.id: channel for channel in custom}
        if len(self._custom) < len(custom):
            raise PlaysmithError("Two side channels have the same id. Give each its own.")
        self._outbox: list[bytes] = []
        for channel in custom:
            outbox_of(channel).subscribe(self)

    def configure_engine(self, engine: EngineSettings) -> None:
        payloads = (
            struct.pack("<iii", 0, engine.width, engine.height),
            struct.pack("<ii", 1, engine.quality_level),
            struct.pack("<if", 2, engine.time_scale),
            struct.pack("<ii", 3, engine.target_frame_rate),
            struct.pack("<ii", 4, engine.capture_frame_rate),
        )
        self._outbox += [frame(ENGINE, payload) for payload in payloads]

    def set_parameters(self, values: Values, seed: int) -> None:
        for name, value in values.items():
            if not name.isascii():
                raise PlaysmithError(
                    f"Unity reads only ASCII names for environment parameters. Rename {name!r}."
                )
            match value:
                case Uniform():
                    head, numbers = [0], [value.min_value, value.max_value]
                case Gaussian():
                    head, numbers = [1], [value.mean, value.st_dev]
                case MultiRange():
                    numbers = [end for interval in value.intervals for end in interval]
                    head = [2, len(numbers)]
                case _:
                    head, numbers = [], [value]
            if max(map(abs, numbers)) > 3e38:
                raise PlaysmithError(f"Parameter {name!r} is too large for Unity's floats.")
            head = [0] if isinstance(value, int | float) else [1, seed_of(name, value, seed), *head]
            layout = f"<i{len(name)}s{len(head)}i{len(numbers)}f"
            payload = struct.pack(layout, len(name), name.encode(), *head, *numbers)
            self._outbox.append(frame(PARAMETERS, payload))

    def take_outgoing(self) -> bytes:
        frames, self._outbox = self._outbox, []
        for channel in self._custom.values():
            frames += [frame(channel.id, payload) for payload in outbox_of(channel).take(self)]
        return b"".join(frames)

    def deliver(self, data: bytes) -> None:
        for channel, payload in unframe(data):
            if channel in self._custom:
                self._custom[channel].receive(payload)
            elif channel == STATS:
                self._record(payload)
            else:
                warn_once(
                    f"The game writes to the side channel {channel}, which nothing reads. "
                    "To read it, pass a SideChannel to playsmith.train."
                )

    def close(self) -> None:
        for channel in self._custom.values():
            outbox_of(channel).unsubscribe(self)

    def _record(self, payload: bytes) -> None:
        length = int.from_bytes(payload[:4], "little")
        if len(payload) < length + 8:
            raise MalformedError("a statistic is cut off")
        # The oldest packages send no aggregation.
        value, how = struct.unpack_from("<fI", payload + bytes(4), 4 + length)
        if math.isfinite(value):
            name = payload[4 : 4 + length].decode(errors="replace")
            self.stats.add(name, value, AGGREGATIONS[how if how < len(AGGREGATIONS) else 0])
