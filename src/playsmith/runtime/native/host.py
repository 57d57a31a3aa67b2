"""One behavior learning inside a Python game, on the native library that other engines use."""

import ctypes
import logging
import math
import threading
from dataclasses import fields
from time import perf_counter
from typing import Any

import numpy as np

from playsmith.errors import PlaysmithError
from playsmith.runtime.bundle import PROGRAM, SUFFIX, Bundle, pack
from playsmith.runtime.host import Host, warn_of_rollback
from playsmith.runtime.learning_stats import LearningStats
from playsmith.runtime.native import api
from playsmith.runtime.save_format import decode_save, encode_save
from playsmith.spec import Array
from playsmith.steps import Actions, Decisions, Steps, Terminals
from playsmith.steps.batches import HeuristicActions, overwrite
from playsmith.trainers.control import NO_TARGET, PROVEN

_log = logging.getLogger(__name__)
MOST_AGENTS = 1024
_CLOCK, _NO_CLOCK = api.Clock(lambda context: perf_counter()), api.Clock()


class NativeHost(Host):
    """A thin binding: it turns steps into the library's arrays, and holds no learning logic."""

    def __init__(
        self,
        behavior: str,
        bundle: Bundle,
        rng: np.random.Generator,
        *,
        budget: float = math.inf,
        background: bool = False,
    ) -> None:
        super().__init__(behavior, bundle)
        if PROGRAM not in bundle.files:
            raise PlaysmithError(
                f"{bundle.path} was made before there was a native runtime. Convert it with "
                f"`playsmith bundle --from {bundle.path} --out NAME{SUFFIX}`."
            )
        self._c, self._handle = api.load_library(), ctypes.c_void_p()
        self._budget, self._background, self._spent = budget, background, 0.0
        self._job: threading.Thread | None = None
        self._agents: dict[int, int] = {}  # the library's id of each that has an open episode
        self._results: dict[int, float] = {}
        self._controls: tuple[bool, float, float | None] = True, 0.0, None
        self._warned = self._warned_of_rollback = False
        data, size, message = pack(bundle.files), ctypes.c_size_t(), ctypes.c_char_p()
        options = api.Options(int(rng.integers(2**63)), MOST_AGENTS, jobs=background)
        failed = self._c.ps_memory_needed(data, len(data), options, size, message)
        self._memory = np.empty(size.value, np.uint8)
        block = self._memory.ctypes.data, size
        if failed or self._c.ps_open(data, len(data), options, *block, self._handle, message):
            raise PlaysmithError(f"Cannot open {bundle.path}. {(message.value or b'').decode()}")

    @property
    def step(self) -> int:
        return int(self._figures().steps)

    def report_result(self, agent: int, result: float) -> None:
        self._results[agent] = result

    def stats(self) -> LearningStats:
        name, value, metrics = ctypes.c_char_p(), ctypes.c_double(), {}
        with self._lock:
            stats = self._figures()
            for index in range(stats.metric_count):
                self._call("ps_get_metric", index, name, value)
                metrics[(name.value or b"").decode()] = value.value
        figures: dict[str, Any] = {"metrics": metrics, "background": self._background}
        for field in (each.name for each in fields(LearningStats) if each.name not in figures):
            figure = getattr(stats, field)
            figures[field] = None if math.isnan(figure) else figure
        return LearningStats(**figures)

    def decide(self, steps: Steps, taught: HeuristicActions | None = None) -> Actions:
        started, (decisions, terminals) = perf_counter(), steps
        actions = Actions.of(None, None, len(decisions.agent), self.bundle.spec.actions)
        if taught:
            overwrite(actions, *taught)
        with self._lock:
            self._pass_controls_on()
            if len(terminals.agent):
                self._end(terminals)
            arrays = taught and taught.rows, actions.continuous, actions.discrete
            self._send("ps_decide", api.Decisions, decisions, *arrays)
        self._spent = perf_counter() - started
        return actions

    def work(self) -> None:
        if not self.learning:
            return
        with self._lock:
            self._pass_controls_on()
            if self._background:
                self._hand_over()
            else:
                clock = _NO_CLOCK if self._budget == math.inf else _CLOCK
                deadline = perf_counter() + self._budget - self._spent
                self._c.ps_learn(self._handle, 1, clock, None, deadline)
            if not self._warned_of_rollback:
                self._warn_of_rollback()
        self._spent = 0.0

    def abandon_episodes(self) -> None:
        with self._lock:
            self._remove(list(self._agents))
            self._results.clear()

    def freeze(self) -> bytes:
        size = ctypes.c_size_t()
        with self._lock:
            self._c.ps_freeze(self._handle, None, 0, size)
            return self._bytes_from("ps_freeze", size)

    def save_learned(self) -> dict[str, Any]:
        tree = decode_save(self.save_bytes(experience=False), self.bundle.path)
        frozen = int(tree.get("control", {}).get("frozen", 0))
        tree |= tree["snapshots"][str(frozen)] if frozen else {}
        names = "step", "gradient_steps", "outliers", "state", "normalizer", "returns"
        learned = {name: tree[name] for name in names if name in tree}
        if tree.get("control", {}).get(PROVEN):
            learned["control"] = {PROVEN: np.float32(1)}
        return learned

    def save_bytes(self, experience: bool) -> bytes:
        least, most = ctypes.c_size_t(), ctypes.c_size_t()
        with self._lock:
            self._call("ps_save_size", least, most)
            return self._bytes_from("ps_save", most if experience else least)

    def reset(self) -> None:
        with self._lock:
            self._call("ps_reset")
            self.abandon_episodes()

    def resume(self, saved: dict[str, Any]) -> None:
        self.load_bytes(encode_save(saved, self.bundle.id))

    def load_bytes(self, save: bytes) -> str:
        """Go on from a save, which may be an older bundle's. Returns what was kept of it."""
        note = ctypes.c_char_p()
        with self._lock:
            self._call("ps_load", save, len(save), note)
            self.abandon_episodes()
        return (note.value or b"").decode()

    def _call(self, function: str, *arguments: Any) -> None:
        result = getattr(self._c, function)(self._handle, *arguments)
        if result == api.OK or (result == api.BAD_VALUE and self._warned):
            return
        message = f"Behavior {self.behavior!r}: {self._c.ps_message(self._handle).decode()}"
        if result != api.BAD_VALUE:
            raise ValueError(message)
        self._warned = True
        _log.warning(f"{message} More are only counted.")

    def _figures(self) -> api.Stats:
        stats = api.Stats()
        with self._lock:
            self._pass_controls_on()
            self._call("ps_get_stats", stats)
        return stats

    def _warn_of_rollback(self) -> None:
        if self._figures().rolled_back:
            self._warned_of_rollback = True
            warn_of_rollback(self.behavior, "gave numbers that are not finite")

    def _bytes_from(self, function: str, size: ctypes.c_size_t) -> bytes:
        buffer = ctypes.create_string_buffer(size.value)
        self._call(function, buffer, size.value, size)
        return buffer.raw[: size.value]

    def _pass_controls_on(self) -> None:
        if (controls := (self.learning, self.random_share, self.target)) != self._controls:
            self._controls = controls
            self._call("ps_set_paused", not self.learning)
            self._call("ps_set_difficulty", 1 - self.random_share)
            self._call("ps_set_target_win_rate", NO_TARGET if self.target is None else self.target)

    def _send(
        self, function: str, struct: Any, batch: Decisions | Terminals, *more: Array | None
    ) -> None:
        if not (count := len(batch.agent)):
            return
        ids = [self._agents.get(agent) or self._add(agent) for agent in batch.agent.tolist()]
        sensors = [
            (each * np.float32(1 / 255) if each.dtype == np.uint8 else each).reshape(count, -1)
            for each in batch.observations
        ]
        seen = np.concatenate(sensors, axis=1, dtype=np.float32)
        reward = (batch.reward + batch.group_reward).astype(np.float32, copy=False)
        given = np.array(ids, np.uint32), seen, reward, batch.mask, *more
        arrays = [each if each is None else np.ascontiguousarray(each) for each in given]
        addresses = (each if each is None else each.ctypes.data for each in arrays)
        self._call(function, struct(count, seen.shape[1], *addresses))

    def _end(self, terminals: Terminals) -> None:
        agents = terminals.agent.tolist()
        results = np.array([self._results.pop(agent, -1) for agent in agents], np.float32)
        self._send("ps_end_episodes", api.Endings, terminals, terminals.truncated, results)
        self._remove(agents)

    def _add(self, agent: int) -> int:
        added = ctypes.c_uint32()
        if self._c.ps_add_agent(self._handle, added) != api.OK:
            raise PlaysmithError(
                f"Behavior {self.behavior!r} has over {MOST_AGENTS:,} agents, the most that the "
                "native runtime takes from a Python game. Use fewer, or the Python runtime."
            )
        self._agents[agent] = added.value
        return added.value

    def _remove(self, agents: list[int]) -> None:
        for agent in agents:
            self._call("ps_remove_agent", self._agents.pop(agent))

    def _hand_over(self) -> None:
        if self._job and not self._job.is_alive():
            self._job = None
            self._call("ps_finish_job")
        if not self._job and self._c.ps_begin_job(self._handle):
            # A method, so that the thread keeps the library's memory alive.
            self._job = threading.Thread(target=self._call, args=["ps_run_job"])
            self._job.start()
