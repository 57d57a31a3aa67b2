"""Writes a `.demo` file as Unity does: whole episodes in a row, each action a record late."""

import atexit
import re
from collections.abc import Collection
from itertools import count
from pathlib import Path
from typing import Self

import numpy as np

from playsmith.demos import BRAIN_OFFSET
from playsmith.spec import BehaviorSpec
from playsmith.steps import Actions, Steps
from playsmith.storage import write_error
from playsmith.wire.writing import (
    RecordWriter,
    answer_table,
    bytes_field,
    encode_brain,
    ending,
    float_field,
    int_field,
    varint,
)


class _Episode:
    """The serialised records and actions of an episode that is still open."""

    def __init__(self, no_action: bytes) -> None:
        self.records: list[bytes] = []
        self.answers = [no_action]
        self.reward = 0.0


class DemoWriter:
    """A recording in progress, of `agents` or of all. Close it, or use it in a `with` block.

    An episode reaches the file when it ends, so a crash loses only the open ones.

    Attributes:
        path: The file. If the one asked for existed, this has a number added.
        episodes: How many have been written, which is never more than `most`.
    """

    def __init__(
        self,
        path: Path,
        behavior: str,
        spec: BehaviorSpec,
        *,
        agents: Collection[int] | None = None,
        most: float = float("inf"),
    ) -> None:
        names = (path.with_stem(f"{path.stem}_{n}") if n >= 0 else path for n in count(-1))
        self.path = next(name for name in names if not name.exists())
        self.episodes = 0
        self._agents = agents
        self._left = most  # episodes that may still begin
        self._writer = RecordWriter(spec)
        self._no_action = answer_table(Actions.of(None, None, 1, spec.actions)).tobytes()
        self._open: dict[int, _Episode] = {}
        self._records, self._reward = 0, 0.0
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self.path.open("xb", buffering=0)
        except OSError as error:
            raise write_error(self.path, error) from None
        self._append(self._header() + _delimited(encode_brain(f"{behavior}?team=0", spec.actions)))
        atexit.register(self.close)

    def close(self) -> None:
        """Finish the file. Open episodes are kept, as interrupted ones."""
        if not self._file.closed:
            atexit.unregister(self.close)
            with self._file:
                self.cut_open_episodes()
                self._file.seek(0)
                self._append(self._header())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def write(self, steps: Steps, actions: Actions) -> None:
        """Add one step, unless the file has been closed."""
        if self._file.closed:
            return
        decisions, terminals = steps
        for agent, record, reward in zip(
            terminals.agent.tolist(), self._writer.records(terminals), terminals.reward, strict=True
        ):
            if episode := self._open.pop(agent, None):
                episode.records.append(record)
                episode.reward += float(reward)
                self._flush(episode)
        answers = answer_table(actions._replace(discrete=actions.discrete.astype(np.int64)))
        for row, record in enumerate(self._writer.records(decisions)):
            agent = int(decisions.agent[row])
            wanted = self._agents is None or agent in self._agents
            if agent not in self._open and wanted and self._left > 0:
                self._open[agent], self._left = _Episode(self._no_action), self._left - 1
            if episode := self._open.get(agent):
                episode.records.append(record)
                episode.answers.append(answers[row].tobytes())
                episode.reward += float(decisions.reward[row])

    def cut_open_episodes(self) -> None:
        """Write the open episodes as interrupted ones."""
        episodes, self._open = self._open.values(), {}
        for episode in episodes:
            if len(episode.records) > 1:
                episode.records[-1] += ending(truncated=True)
                self._flush(episode)

    def _flush(self, episode: _Episode) -> None:
        pairs = zip(episode.records, episode.answers, strict=False)
        self._append(b"".join(_delimited(bytes_field(1, r) + bytes_field(2, a)) for r, a in pairs))
        self.episodes += 1
        self._records += len(episode.records)
        self._reward += episode.reward

    def _header(self) -> bytes:
        # Unity counts the episode that was open as the recording stopped, even if it is empty.
        name, episodes = re.sub(r"[^A-Za-z0-9 -]", "", self.path.stem), self.episodes + 1
        counts = (
            int_field(3, self._records)
            + int_field(4, episodes)
            + float_field(5, self._reward / episodes)
        )
        room = BRAIN_OFFSET - 5 - len(counts)
        header = int_field(1, 1) + bytes_field(2, name.encode()[: min(16, room)]) + counts
        return _delimited(header).ljust(BRAIN_OFFSET, b"\0")

    def _append(self, data: bytes) -> None:
        try:
            view = memoryview(data)
            while view:
                view = view[self._file.write(view) :]
        except OSError as error:
            raise write_error(self.path, error) from None


def _delimited(message: bytes) -> bytes:
    return varint(len(message)) + message
