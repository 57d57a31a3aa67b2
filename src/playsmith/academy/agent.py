"""The base class of a game's characters."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from playsmith.academy.sensors import Sensor
from playsmith.errors import PlaysmithError
from playsmith.spec import ActionSpec, Array, BehaviorSpec, ObservationSpec

if TYPE_CHECKING:
    from playsmith.academy.academy import Academy
    from playsmith.academy.agent_state import AgentState
    from playsmith.academy.group import Group


class Action:
    """One decision: `continuous` values in -1..1, and the `discrete` choice of each branch."""

    __slots__ = ("continuous", "discrete")

    def __init__(self, continuous: ArrayLike = (), discrete: ArrayLike = ()) -> None:
        self.continuous: Array = np.asarray(continuous, np.float32)
        self.discrete: Array = np.asarray(discrete, np.int64)

    def __repr__(self) -> str:
        return f"Action(continuous={self.continuous.tolist()}, discrete={self.discrete.tolist()})"


class Agent:
    """Subclass this, write `observe` and `act`, and hand instances to `Academy.add`.

    Args:
        behavior: Agents with the same name share one policy.
        observations: How many numbers `observe` returns, or a `Sensor`. For several, a dict.
        continuous_actions: How many values in -1..1 an action has.
        discrete_branches: The number of choices in each branch of an action.
        decision_period: Steps between decisions, over which the action repeats. With None the
            agent decides and acts only after `request_decision`.
        max_steps: Steps after which an episode is interrupted.
        stack: How many of its latest observations the policy sees, oldest first.
        team: Under self-play, agents of different teams are rivals.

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
                return replace(size._spec, name=name)
            return ObservationSpec(name, (whole(f"the size of sensor {name!r}", size, 0),))

        self.teaching = False
        self._behavior = behavior
        self._has_one_sensor = not isinstance(observations, Mapping)
        self._team = whole("team", team, 0)
        self._group: Group | None = None
        self._decision_period = optional("decision_period", decision_period)
        self._max_steps = optional("max_steps", max_steps)
        self._stack = whole("stack", stack, 1)
        self._frame_spec = BehaviorSpec(
            tuple(declare(name, size) for name, size in sizes.items()),
            ActionSpec(
                whole("continuous_actions", continuous_actions, 0),
                tuple(whole("a branch's size", size, 1) for size in discrete_branches),
            ),
        )
        self._frame_spec.require_usable(behavior)
        self._seat: AgentState | None = None

    # What a subclass writes.

    def on_episode_begin(self) -> None:
        """Put the agent at the start of a new episode."""

    def observe(self) -> ArrayLike | Mapping[str, Any]:
        """What the agent sees now: numbers, or a dict of them if it has several sensors."""
        raise PlaysmithError(f"{type(self).__name__} needs an observe() method.")

    def mask(self) -> ArrayLike | Sequence[ArrayLike | None] | None:
        """The choices allowed now: flags for each branch, or all in a row. None allows all."""
        return None

    def act(self, action: Action) -> None:
        """Carry out an action."""
        raise PlaysmithError(f"{type(self).__name__} needs an act(action) method.")

    def heuristic(self, observation: Any) -> Action:
        """Decide without a model, by rules or from the keyboard.

        `observation` is what the policy would see: an array, or a dict for several sensors.
        Images have their channels first, and entity lists are padded with zeros.
        """
        raise PlaysmithError(
            f"Nothing decides for behavior {self._behavior!r}. Give {type(self).__name__} a "
            "heuristic(observation) method, or play a trained model."
        )

    # What a game calls.

    @property
    def behavior(self) -> str:
        return self._behavior

    @property
    def academy(self) -> "Academy":
        return self._seated().academy

    @property
    def episode_steps(self) -> int:
        """Academy steps since this episode began."""
        return self._seated().steps

    @property
    def episode_reward(self) -> float:
        return self._seated().episode_reward

    def add_reward(self, reward: float) -> None:
        """Credit the agent's latest decision."""
        seat = self._seated()
        reward = seat.as_reward(reward)
        seat.reward += reward
        seat.episode_reward += reward

    def end_episode(self) -> None:
        """The task is over, won or lost. The next episode begins with the next step."""
        self._seated().end(truncated=False)

    def interrupt_episode(self) -> None:
        """Start again for an outside reason. The agent is not taught that its future is lost."""
        self._seated().end(truncated=True)

    def request_decision(self) -> None:
        """Decide and act in the next step, whatever the decision period.

        The request is dropped if the episode ends first. Ask for an episode's first decision in
        `on_episode_begin`.
        """
        self._seated().requested = True

    def _seated(self) -> "AgentState":
        seat: AgentState | None = getattr(self, "_seat", None)
        if seat is None:
            raise PlaysmithError(
                f"This {type(self).__name__} is not in an academy. Call academy.add(agent) first."
            )
        return seat
