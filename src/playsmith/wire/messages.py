"""The message classes of unity.proto.

They are built from its descriptor, not from generated code, which only the protobuf release that
made it will load. They stay out of the default pool, so they clash with no other package's.
"""

from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, message_factory
from google.protobuf.message import DecodeError

from playsmith.errors import PlaysmithError

GO_ON, CLOSE = 200, 400
RESET = 1  # the command that is not a step

_FILES = descriptor_pb2.FileDescriptorSet.FromString(
    Path(__file__).with_name("unity.desc").read_bytes()
)
_CLASSES = message_factory.GetMessages(list(_FILES.file))
Envelope: Any = _CLASSES["playsmith.wire.Envelope"]
Answers: Any = _CLASSES["playsmith.wire.Answers"]
MergedRecords: Any = _CLASSES["playsmith.wire.MergedRecords"]
Brain: Any = _CLASSES["playsmith.wire.Brain"]
DemoHeader: Any = _CLASSES["playsmith.wire.DemoHeader"]
DemoRecord: Any = _CLASSES["playsmith.wire.DemoRecord"]
OldestDemoRecord: Any = _CLASSES["playsmith.wire.OldestDemoRecord"]


class MalformedError(PlaysmithError):
    """A message cannot be read. The caller adds where the bytes came from, and the fix."""


def parse(kind: Any, data: bytes | memoryview) -> Any:
    try:
        return kind.FromString(data)
    except (DecodeError, UnicodeDecodeError):
        raise MalformedError("it is not a valid ML-Agents message") from None
