"""Makes console output safe, so that a closed pipe or an odd character cannot end a run."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO, cast


class _TolerantStream:
    """A text stream whose writes never raise."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        encoding = getattr(self._stream, "encoding", None) or "utf-8"
        with suppress(OSError, ValueError):
            self._stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
        return len(text)

    def flush(self) -> None:
        with suppress(OSError, ValueError):
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def tolerant(stream: TextIO | None) -> TextIO | None:
    """A stream that escapes what it cannot encode, and drops text once it is closed or broken."""
    return None if stream is None else cast(TextIO, _TolerantStream(stream))


@contextmanager
def tolerant_console() -> Iterator[None]:
    """Makes standard output and error tolerant, for the game's own printing too."""
    try:
        with redirect_stdout(tolerant(sys.stdout)), redirect_stderr(tolerant(sys.stderr)):
            yield
    finally:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            try:
                stream.flush()
            except OSError:  # Python would try again as it exits, and change the exit status
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
