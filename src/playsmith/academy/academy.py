"""The world of a Python game: it holds the agents and steps them."""

import math
import os
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any, Protocol, TypeVar, get_args

import numpy as np

from playsmith.academy.agent import Agent
from playsmith.academy.group import Group
from playsmith.academy.learning import Learning
from playsmith.academy.registry import AgentRegistry
from playsmith.demos.writing import Recorder
from playsmith.errors import PlaysmithError, suggest
from playsmith.runtime.bundle import Bundle
from playsmith.runtime.live import LiveTrainer
from playsmith.runtime.policy import OnnxPolicy
from playsmith.settings.parameters import Parameters
from playsmith.spec import Array, BehaviorSpec
from playsmith.stats import Aggregation, Stats
from playsmith.steps import Actions, Steps, check_steps
from playsmith.steps.batches import overwrite

AnyAgent = TypeVar("AnyAgent", bound=Agent)


class Player(Protocol):
    """Decides for one behavior inside the game."""

    def require_fit(self, behavior: str, spec: BehaviorSpec) -> None: ...
    def decide(self, steps: Steps) -> Actions: ...
    def abandon_episodes(self) -> None: ...


class Academy:
    """Use it as it is, or subclass it to give the world rules, a picture and saved state.

    Attributes:
        rng: Draw the game's randomness from this, and a seed will reproduce a run.
        parameters: The config's `environment_parameters`. Read them with `.get(name, default)`.
            One that has a sampler is drawn anew at every read.
    """

    def __init__(self, seed: int | None = None) -> None:
        self.rng = np.random.default_rng(seed)
        self.parameters = Parameters()
        self._registry = AgentRegistry()
        self._players: dict[str, Player | None] = {}  # None stands for the heuristic
        self._learning: dict[str, Learning] = {}
        self._stats = Stats()
        self._started = False
        self._groups = 0

    # What a subclass may write.

    def on_reset(self) -> None:
        """Lay out the world. Runs before the first step and at every `reset`."""

    def simulate(self) -> None:
        """Advance the world by one step, after the agents have acted."""

    def render(self) -> Array | None:
        """A picture for `playsmith watch`: RGB bytes, `[height, width, 3]`."""
        return None

    def save_state(self) -> dict[str, Any] | None:
        """The game's own state, as JSON values and arrays, for a resumed run to go on from."""
        return None

    def load_state(self, state: dict[str, Any]) -> None:
        """Restore what `save_state` returned, with the same agents in the same order."""
        raise PlaysmithError(f"{type(self).__name__} has save_state(), so it needs load_state().")

    # What a game calls.

    @property
    def agents(self) -> list[Agent]:
        return [seat.agent for seat in self._registry.seats.values()]

    def add(self, agent: AnyAgent) -> AnyAgent:
        """Let an agent join, at any time. Its episode begins with the next step."""
        seat = self._registry.add(self, agent)
        if player := self._players.get(agent.behavior):
            try:
                player.require_fit(agent.behavior, seat.spec)
            except PlaysmithError:
                self._registry.remove(agent)
                raise
        return agent

    def remove(self, agent: Agent) -> None:
        """Let an agent leave. This ends its episode, unless it has just been interrupted."""
        self._registry.remove(agent)

    def group(self, *agents: Agent) -> Group:
        """Make a group, of these agents and any that it is given later."""
        self._groups += 1
        group = Group(self._groups)
        for agent in agents:
            group.add(agent)
        return group

    def record(self, who: str | Agent, path: str | os.PathLike[str]) -> Recorder:
        """Write a `.demo` file of one agent, or of all of a behavior, whoever decides for them."""
        behavior = who if isinstance(who, str) else who.behavior
        agents = None if isinstance(who, str) else {who._seated().id}
        if behavior not in (specs := self._registry.specs):
            raise PlaysmithError(
                f"No agent has the behavior {behavior!r}. {suggest(behavior, specs)}"
            )
        recorder = Recorder(Path(path).expanduser(), behavior, specs[behavior], agents=agents)
        self._registry.recorders.append((behavior, recorder))
        return recorder

    def play(
        self,
        behavior: str,
        model: str | os.PathLike[str] | None = None,
        *,
        deterministic: bool = False,
    ) -> None:
        """Have an exported `.onnx` decide for a behavior, or its heuristic if `model` is None.

        A trainer leaves such a behavior alone, so it can be the opponent of one that learns.
        """
        policy = None
        if model is not None:
            (rng,) = self.rng.spawn(1)
            policy = OnnxPolicy(Path(model), deterministic=deterministic, rng=rng)
            if deterministic and not policy.signature.can_be_deterministic:
                raise PlaysmithError(
                    f"{model} is too old to have deterministic outputs. Leave deterministic out."
                )
        self._attach(behavior, policy)

    def learn(
        self,
        behavior: str,
        bundle: str | os.PathLike[str],
        *,
        budget_ms: float | None = 2.0,
        background: bool = False,
    ) -> Learning:
        """Have a behavior learn inside the game. All its agents share one trainer.

        Calling it again with the same bundle returns the same controls, and changes nothing.

        Args:
            behavior: Its agents may join before or after this call.
            bundle: A folder written by `playsmith bundle`. It is only read.
            budget_ms: How long a step may spend on this behavior's learning. With None every
                update runs as soon as it is due, and a seed reproduces the game.
            background: Learn in a thread. That also happens if a minibatch exceeds the budget.
        """
        if budget_ms is not None and not (isinstance(budget_ms, Real) and budget_ms > 0):
            raise PlaysmithError(f"budget_ms must be more than 0, or None, not {budget_ms!r}.")
        path, current = Path(bundle).expanduser(), self._learning.get(behavior)
        if current and current._live.bundle.path.resolve() == path.resolve():
            return current
        (rng,) = self.rng.spawn(1)
        budget = math.inf if budget_ms is None else budget_ms / 1000
        live = LiveTrainer(behavior, Bundle(path), rng, budget=budget, background=background)
        self._attach(behavior, live)
        self._learning[behavior] = Learning(live)
        return self._learning[behavior]

    def step(self) -> None:
        """One step of the game's own loop: agents observe, decide and act, then `simulate` runs."""
        if not self._started:
            self.reset()
        steps = self._gather()
        self._advance({behavior: self._registry.ask_heuristics(behavior) for behavior in steps})

    def reset(self, seed: int | None = None) -> None:
        """Start the world and every episode afresh. Open episodes are dropped without an ending."""
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self._started = True
        self._registry.restart()
        for player in filter(None, self._players.values()):
            player.abandon_episodes()
        self.on_reset()

    def record_stat(self, name: str, value: float, how: Aggregation = "mean") -> None:
        """Add to a TensorBoard curve: the `mean`, `sum`, `last` or `histogram` of a summary."""
        if how not in get_args(Aggregation):
            raise PlaysmithError(
                f"Unknown aggregation {how!r}. {suggest(how, get_args(Aggregation))}"
            )
        self._stats.add(name, float(value), how)

    # The halves of a step, which a trainer calls one at a time.

    def _gather(self) -> dict[str, Steps]:
        """Settle the behaviors that the game plays itself, and return the steps of the others."""
        steps = self._registry.gather()
        for behavior in [name for name in steps if name in self._players]:
            own, player = steps.pop(behavior), self._players[behavior]
            if player is None:
                actions = self._registry.ask_heuristics(behavior)
            elif isinstance(player, LiveTrainer):  # which drops bad episodes, and does not raise
                actions = player.decide(own, self._registry.ask_teachers(behavior))
            else:
                check_steps(behavior, self._registry.specs[behavior], own)
                actions = player.decide(own)
                if taught := self._registry.ask_teachers(behavior):
                    overwrite(actions, *taught)
            self._registry.assign({behavior: actions})
        return steps

    def _advance(self, actions: Mapping[str, Actions]) -> None:
        self._registry.assign(actions)
        self._registry.perform()
        self.simulate()
        self._registry.count_step()
        for learning in self._learning.values():
            learning._live.work()

    def _attach(self, behavior: str, player: Player | None) -> None:
        if player and behavior in self._registry.specs:
            player.require_fit(behavior, self._registry.specs[behavior])
        self._players[behavior] = player
        self._learning.pop(behavior, None)
