"""`Agent`, `Group` and `Academy`: the classes that a Python game is written with.

They share a file because their signatures name one another. Each keeps its workings in one
attribute, `_playsmith`, which leaves a subclass free to name its own.
"""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, cast, get_args

import numpy as np
from numpy.typing import ArrayLike

from playsmith.academy.action import Action
from playsmith.academy.agent_state import AgentSetup, AgentState, GroupState
from playsmith.academy.learning import Learning
from playsmith.academy.sensors import Sensor, spec_of
from playsmith.academy.stepping import Stepper
from playsmith.demos.writing import DemoWriter
from playsmith.errors import PlaysmithError, suggest
from playsmith.runtime.bundle import Bundle
from playsmith.runtime.host import Host
from playsmith.runtime.policy import OnnxPolicy
from playsmith.runtime.runtimes import open_host
from playsmith.settings.parameters import Parameters, ParameterStore
from playsmith.spec import ActionSpec, Array, BehaviorSpec, ObservationSpec
from playsmith.stats import Aggregation

AnyAgent = TypeVar("AnyAgent", bound="Agent")

stepper_of: "Callable[[Academy], Stepper]" = attrgetter("_playsmith")
_setup_of: "Callable[[Agent], AgentSetup]" = attrgetter("_playsmith")


class Agent:
    """A game's character. Subclass it, write `observe` and `act`, and give it to `Academy.add`.

    Args:
        behavior: Agents with the same name share one policy.
        observations: How many numbers `observe` returns, or a `Sensor`. For several, a dict.
        continuous_actions: How many values in -1..1 an action has.
        discrete_branches: The number of choices in each branch of an action.
        decision_period: Steps between decisions, over which the action repeats. With None the
            agent decides and acts only after `request_decision`.
        max_steps: Steps after which an episode is interrupted.
        stack: How many of its latest observations the policy sees, oldest first.
        team: Under self-play, agents of different teams are opponents.

    Attributes:
        teaching: While this is true, `heuristic` decides in the place of a model, and a bundle
            of `trainer_type: cloning` learns to do the same.
    """

    def __init__(
        self,
        behavior: str,
        *,
        observations: int | Sensor | Mapping[str, int | Sensor],
        continuous_actions: int = 0,
        discrete_branches: Sequence[int] = (),
        decision_period: int | None = 1,
        max_steps: int | None = None,
        stack: int = 1,
        team: int = 0,
    ) -> None:
        if not isinstance(behavior, str) or not behavior:
            raise PlaysmithError(f"An agent's behavior must be a name, not {behavior!r}.")

        def whole(name: str, value: Any, least: int, otherwise: str = "") -> int:
            if not isinstance(value, Integral) or value < least:
                raise PlaysmithError(
                    f"Behavior {behavior!r}: {name} must be a whole number of at least "
                    f"{least}{otherwise}, not {value!r}."
                )
            return int(value)

        def optional(name: str, value: int | None) -> int | None:
            return None if value is None else whole(name, value, 1, ", or None")

        if np.ndim(discrete_branches) != 1:
            raise PlaysmithError(
                f"Behavior {behavior!r}: discrete_branches must list the number of choices in "
                f"each branch, such as [3, 2], not {discrete_branches!r}."
            )
        sizes = observations if isinstance(observations, Mapping) else {"observation": observations}

        def declare(name: str, size: int | Sensor) -> ObservationSpec:
            if isinstance(size, Sensor):
                return replace(spec_of(size), name=name)
            return ObservationSpec(name, (whole(f"the size of sensor {name!r}", size, 0),))

        self.teaching = False
        self._playsmith = AgentSetup(
            behavior,
            has_one_sensor=not isinstance(observations, Mapping),
            team=whole("team", team, 0),
            decision_period=optional("decision_period", decision_period),
            max_steps=optional("max_steps", max_steps),
            stack=whole("stack", stack, 1),
            frame_spec=BehaviorSpec(
                tuple(declare(name, size) for name, size in sizes.items()),
                ActionSpec(
                    whole("continuous_actions", continuous_actions, 0),
                    tuple(whole("a branch's size", size, 1) for size in discrete_branches),
                ),
            ),
        )
        self._playsmith.frame_spec.require_usable(behavior)

    # What a subclass writes.

    def on_episode_begin(self) -> None:
        """Put the agent at the start of a new episode."""

    def observe(self) -> ArrayLike | Mapping[str, Any]:
        """What the agent sees now: numbers, or a dict of them if it has several sensors."""
        raise PlaysmithError(f"{type(self).__name__} needs an observe() method.")

    def mask(self) -> ArrayLike | Sequence[ArrayLike | None] | None:
        """The discrete choices that are allowed now, as flags that are true where allowed.

        Give a list of flags for each branch, or all the flags in a row. None allows everything.
        """
        return None

    def act(self, action: Action) -> None:
        """Carry out an action. It is called at every step, with the latest decision."""
        raise PlaysmithError(f"{type(self).__name__} needs an act(action) method.")

    def heuristic(self, observation: Any) -> Action:
        """Decide without a model, by rules or from the keyboard.

        `observation` is what the policy would see: an array, or a dict for several sensors.
        Images have their channels first, and entity lists are padded with zeros.
        """
        raise PlaysmithError(
            f"Nothing decides for behavior {self.behavior!r}. Give {type(self).__name__} a "
            "heuristic(observation) method, or play a trained model."
        )

    # What a game calls.

    @property
    def behavior(self) -> str:
        """The name of the policy that it shares with others of its kind."""
        return self._playsmith.behavior

    @property
    def academy(self) -> "Academy":
        """The world that it was added to. There is none yet in `__init__`."""
        return cast("Academy", _state_of(self).academy)

    @property
    def episode_steps(self) -> int:
        """Academy steps since this episode began."""
        return _state_of(self).steps

    @property
    def episode_reward(self) -> float:
        """The sum of its rewards since this episode began."""
        return _state_of(self).episode_reward

    def add_reward(self, reward: float) -> None:
        """Reward the agent's latest decision, or with a negative number punish it. Calls add up."""
        state = _state_of(self)
        reward = state.as_reward(reward)
        state.reward += reward
        state.episode_reward += reward

    def end_episode(self) -> None:
        """The task is over, won or lost. The next episode begins with the next step."""
        _state_of(self).end(truncated=False)

    def interrupt_episode(self) -> None:
        """Start again for an outside reason. Training still counts on the rewards to come."""
        _state_of(self).end(truncated=True)

    def request_decision(self) -> None:
        """Decide and act in the next step, whatever the decision period.

        The request is dropped if the episode ends first. Ask for an episode's first decision in
        `on_episode_begin`.
        """
        _state_of(self).requested = True

    def __copy__(self) -> Self:
        """A shallow copy joins academies and groups on its own."""
        copy = object.__new__(type(self))
        state: Any = self.__getstate__()
        if set_state := getattr(copy, "__setstate__", None):
            set_state(state)
        else:  # with __slots__, their values come second
            for part in state if isinstance(state, tuple) else [state]:
                for name, value in (part or {}).items():
                    object.__setattr__(copy, name, value)
        vars(copy)["_playsmith"] = replace(_setup_of(copy))
        return copy


def _state_of(agent: Agent) -> AgentState:
    setup: AgentSetup | None = getattr(agent, "_playsmith", None)
    if setup is None or setup.state is None:
        raise PlaysmithError(
            f"This {type(agent).__name__} is not in an academy. Call academy.add(agent) first."
        )
    return setup.state


class Group:
    """Agents that win or lose together. `Academy.group` makes one, for `trainer_type: poca`.

    A member that is removed from the academy has died, and is a member again if it is added back.
    """

    def __init__(self, number: int) -> None:
        self._playsmith = GroupState(number, [])

    def add(self, agent: Agent) -> None:
        """Let an agent join. It leaves any other group."""
        _setup_of(agent).move_to(self._playsmith)

    def remove(self, agent: Agent) -> None:
        """Let an agent leave the group, though not the game."""
        if _setup_of(agent).group is self._playsmith:
            _setup_of(agent).move_to(None)

    def add_reward(self, reward: float) -> None:
        """Credit the group as a whole."""
        for state in self._playsmith.members:
            state.group_reward += state.as_reward(reward)

    def end_episode(self) -> None:
        """The group has won or lost. Every member's episode ends."""
        for state in self._playsmith.members:
            state.end(truncated=False)

    def interrupt_episode(self) -> None:
        """Cut every member's episode short, as when time runs out."""
        for state in self._playsmith.members:
            state.end(truncated=True)


class Academy:
    """A game's world, which steps its agents. Subclass it for rules, a picture and saved state.

    Args:
        seed: Of `rng`, for the game's own loop. A trainer gives a seed of its own.

    Attributes:
        rng: Draw the game's randomness from this, and a seed will reproduce a run.
        parameters: The config's `environment_parameters`. Read them with `.get(name, default)`.
            One that has a sampler is drawn anew at every read.
    """

    def __init__(self, seed: int | None = None) -> None:
        self.rng = np.random.default_rng(seed)
        self._playsmith = Stepper()
        self.parameters = Parameters(ParameterStore())
        self._learning: dict[str, Learning] = {}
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
        """The agents that are in the game now."""
        return [cast(Agent, state.agent) for state in self._playsmith.registry.states.values()]

    def add(self, agent: AnyAgent) -> AnyAgent:
        """Let an agent join, at any time. Its episode begins with the next step."""
        if not isinstance(agent, Agent) or not hasattr(agent, "_playsmith"):
            raise PlaysmithError(
                f"Cannot add {agent!r}. Add an instance of an Agent subclass, whose __init__ "
                "calls super().__init__(behavior, observations=..., ...)."
            )
        self._playsmith.add(self, agent, _setup_of(agent))
        return agent

    def remove(self, agent: Agent) -> None:
        """Let an agent leave. This ends its episode, unless it has just been interrupted."""
        self._playsmith.registry.remove(_state_of(agent))

    def group(self, *agents: Agent) -> Group:
        """Make a group, of these agents and any that it is given later."""
        self._groups += 1
        group = Group(self._groups)
        for agent in agents:
            group.add(agent)
        return group

    def record(self, who: str | Agent, path: str | os.PathLike[str]) -> DemoWriter:
        """Write a `.demo` file of one agent, or of all of a behavior, whoever decides for them.

        Use the result in a `with` statement, or `close` it, to finish the file.
        """
        behavior = who if isinstance(who, str) else who.behavior
        agents = None if isinstance(who, str) else {_state_of(who).id}
        if behavior not in (specs := self._playsmith.registry.specs):
            raise PlaysmithError(
                f"No agent has the behavior {behavior!r}. {suggest(behavior, specs)}"
            )
        writer = DemoWriter(Path(path).expanduser(), behavior, specs[behavior], agents=agents)
        self._playsmith.registry.demo_writers.append((behavior, writer))
        return writer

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
        self._playsmith.attach(behavior, policy)
        self._learning.pop(behavior, None)

    def learn(
        self,
        behavior: str,
        bundle: str | os.PathLike[str],
        *,
        budget_ms: float | None = 2.0,
        background: bool = False,
        runtime: Literal["python", "native"] = "python",
    ) -> Learning:
        """Have a behavior learn inside the game. All its agents share one trainer.

        Calling it again with the same bundle returns the same controls, and changes nothing.

        Args:
            behavior: Its agents may join before or after this call.
            bundle: What `playsmith bundle` wrote. It is only read.
            budget_ms: How long a step may spend on this behavior's learning. With None every
                update runs as soon as it is due, and a seed reproduces the game.
            background: Learn in a thread. That also happens if a minibatch exceeds the budget.
            runtime: "native" is the C library that other engines use. It is faster, and holds any
                budget without a thread. It is built on first use, which needs the `sdk` extra.
        """
        if budget_ms is not None and not (isinstance(budget_ms, Real) and budget_ms > 0):
            raise PlaysmithError(f"budget_ms must be more than 0, or None, not {budget_ms!r}.")
        path, current = Path(bundle).expanduser(), self._playsmith.players.get(behavior)
        if isinstance(current, Host) and current.bundle.path.resolve() == path.resolve():
            return self._learning[behavior]
        (rng,) = self.rng.spawn(1)
        budget = math.inf if budget_ms is None else budget_ms / 1000
        live = open_host(runtime, behavior, Bundle(path), rng, budget=budget, background=background)
        self._playsmith.attach(behavior, live)
        self._learning[behavior] = Learning(live)
        return self._learning[behavior]

    def step(self) -> None:
        """One step of the game's own loop: agents observe, decide and act, then `simulate` runs."""
        if not self._started:
            self.reset()
        stepper = self._playsmith
        actions = {name: stepper.registry.ask_heuristics(name) for name in stepper.gather()}
        stepper.advance(actions, self.simulate)

    def reset(self, seed: int | None = None) -> None:
        """Start the world and every episode afresh. Open episodes are dropped without an ending."""
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self._started = True
        self._playsmith.restart()
        self.on_reset()

    def record_stat(self, name: str, value: float, how: Aggregation = "mean") -> None:
        """Add to a TensorBoard curve: the `mean`, `sum`, `last` or `histogram` of a summary."""
        if how not in get_args(Aggregation):
            raise PlaysmithError(
                f"Unknown aggregation {how!r}. {suggest(how, get_args(Aggregation))}"
            )
        self._playsmith.stats.add(name, float(value), how)
