"""Copies of a game that step in another process. One that is lost is replaced."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from playsmith.envs import remote
from playsmith.envs.base import Environment, Pending, ProcessEnvironment
from playsmith.errors import PlaysmithError
from playsmith.settings.game import EnvSettings
from playsmith.settings.parameters import Values
from playsmith.stats import Summary
from playsmith.steps import Actions, Steps

_log = logging.getLogger(__name__)


class _WorkerSide:
    """The game inside a worker. `advance` returns all that a step changes in one answer."""

    def __init__(self, make: Callable[[], Environment]) -> None:
        self._game = make()
        self._behaviors_sent = -1

    def advance(self, method: str, *arguments: Any) -> tuple[Any, ...]:
        game, started = self._game, time.perf_counter()
        steps = getattr(game, method)(*arguments)
        unchanged = len(game.specs) == self._behaviors_sent
        news = None if unchanged else (dict(game.specs), game.image_order)
        self._behaviors_sent = len(game.specs)
        return steps, game.take_lost(), news, time.perf_counter() - started

    def __getattr__(self, name: str) -> Any:
        return getattr(self._game, name)


class Worker(ProcessEnvironment):
    """The trainer's end of a worker process."""

    def __init__(self, make: Callable[[], Environment], copies: int, settings: EnvSettings) -> None:
        super().__init__()
        self.copies = copies
        self.game_seconds = 0.0
        self._start = partial(remote.start, partial(_WorkerSide, make), settings.ray)
        self._remote = self._start()
        self._most_restarts, self._restarts = settings.max_lifetime_restarts, 0
        self._pending: Callable[[], Any] | None = None  # outlasts a step that was interrupted

    def start_reset(self, seed: int, parameters: Values) -> Pending:
        self._seed, self._parameters = seed, dict(parameters)
        self._playing.clear()
        self._pending = self._remote.call("advance", "reset", seed, self._parameters)
        return self._finish

    def start_step(self, actions: Mapping[str, Actions]) -> Pending:
        self._pending = self._remote.call("advance", "step", actions)
        return self._finish

    def set_parameters(self, parameters: Values) -> None:
        self._parameters = dict(parameters)
        self._ask(None, "set_parameters", self._parameters)

    def take_stats(self) -> dict[str, Summary]:
        stats: dict[str, Summary] = self._ask({}, "take_stats")
        return stats

    def save(self) -> dict[str, Any] | None:
        state = self._ask(None, "save")
        playing = {name: sorted(agents) for name, agents in self._playing.items()}
        return state and {"worker": state, "playing": playing}

    def load(self, saved: dict[str, Any]) -> bool:
        if "worker" not in saved:
            return False
        self._playing = defaultdict(set, {name: set(x) for name, x in saved["playing"].items()})
        return bool(self._ask(False, "load", saved["worker"]))

    def close(self) -> None:
        self._remote.close()

    def _ask(self, otherwise: Any, method: str, *arguments: Any) -> Any:
        """Call a method of the game. A worker that is busy or lost gives `otherwise`."""
        try:
            return otherwise if self._pending else self._remote.call(method, *arguments)()
        except remote.LostError:  # the next step replaces it
            return otherwise

    def _finish(self) -> dict[str, Steps]:
        while True:
            assert self._pending
            try:
                steps, lost, news, seconds = self._pending()
                break
            except remote.LostError as error:
                self._replace(error)
        self._pending, self.game_seconds = None, self.game_seconds + seconds
        if news:
            self._specs |= news[0]
            self.image_order = news[1]
        self._lost |= lost
        for name, agents in lost.items():
            self._playing[name].difference_update(agents.tolist())
        return self._track_episodes(steps)

    def _replace(self, error: remote.LostError) -> None:
        if 0 <= self._most_restarts <= self._restarts:
            raise PlaysmithError(
                f"A worker {error}, and --max-lifetime-restarts ({self._most_restarts}) allows no "
                "more. Run the game without --workers to see why, or raise that limit."
            )
        _log.warning(f"A worker {error}, and is being replaced.")
        self._restarts += 1
        self._lose_episodes()
        self._remote.close()
        self._remote = self._start()
        self.start_reset((self._seed + 100_003) % 2**31, self._parameters)
