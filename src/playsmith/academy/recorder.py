"""What a game holds of a recording in progress."""

from pathlib import Path
from typing import Self

from playsmith.demos.writing import DemoWriter


class Recorder:
    """A recording in progress. `Academy.record` makes it. Close it, or use it in a `with` block.

    An episode reaches the file when it ends, so a crash loses only the open ones.
    """

    def __init__(self, writer: DemoWriter) -> None:
        self._writer = writer

    @property
    def path(self) -> Path:
        """The file. If the one asked for existed, this has a number added."""
        return self._writer.path

    @property
    def episodes(self) -> int:
        """How many episodes have been written."""
        return self._writer.episodes

    def close(self) -> None:
        """Finish the file. Open episodes are kept, as interrupted ones."""
        self._writer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
