"""One agent as its academy sees it: its settings, its group and its current episode."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from playsmith.academy.action import Action
from playsmith.academy.sensors import read_frame, stacked
from playsmith.errors import PlaysmithError
from playsmith.spec import Array, BehaviorSpec
from playsmith.steps import StepsBuilder
from playsmith.steps.builder import ALONE, Membership

_SAVED_REWARDS = "reward", "group_reward", "episode_reward"
_SAVED = "id", "begun", "decided", "requested", "ending", "steps", *_SAVED_REWARDS


class AgentHooks(Protocol):
    """The part of an `Agent` that the game writes."""

    teaching: bool

    @property
    def behavior(self) -> str: ...
    def on_episode_begin(self) -> None: ...
    def observe(self) -> Any: ...
    def mask(self) -> Any: ...
    def act(self, action: Action) -> None: ...
    def heuristic(self, observation: Any) -> Action: ...


@dataclass(eq=False)
class GroupState:
    """A group's number, and those of its members that are in the academy."""

    number: int
    members: list["AgentState"]


@dataclass(eq=False)
class AgentSetup:
    """What an agent keeps in or out of an academy: its checked arguments and its group."""

    behavior: str
    has_one_sensor: bool
    team: int
    decision_period: int | None
    max_steps: int | None
    stack: int
    frame_spec: BehaviorSpec  # before stacking
    group: GroupState | None = None
    state: "AgentState | None" = None  # while it is in an academy

    def move_to(self, group: GroupState | None) -> None:
        if self.group:
            self.group.members[:] = [each for each in self.group.members if each.setup is not self]
        self.group = group
        if group and self.state:
            group.members.append(self.state)


class AgentState:
    """An agent's id and current episode, from when it is added until a step after its removal."""

    def __init__(self, academy: object, agent: AgentHooks, setup: AgentSetup, number: int) -> None:
        self.academy, self.agent, self.setup = academy, agent, setup
        self.id, self.behavior = number, agent.behavior
        sensors = tuple(stacked(each, setup.stack) for each in setup.frame_spec.observations)
        self.spec = replace(setup.frame_spec, observations=sensors)
        self.requested = False
        self.clear()

    def clear(self) -> None:
        """Forget the episode, so that a new one begins with the next step."""
        self.begun = False
        self.decided = False  # at least once in this episode
        self.ending: str | None = None
        self.steps = 0
        self.reward = self.group_reward = 0.0  # since the last decision
        self.episode_reward = 0.0
        self.action: Action | None = None
        self.history: list[Array] = []

    def as_reward(self, reward: float) -> float:
        try:
            return float(reward)
        except (TypeError, ValueError):
            raise PlaysmithError(
                f"Agent {self.id} of behavior {self.behavior!r} was given the reward "
                f"{reward!r}. Make the reward a single number."
            ) from None

    def membership(self) -> Membership:
        team, group = self.setup.team, self.setup.group
        if group or team:
            return Membership(team, group.number if group else 0, self.group_reward)
        return ALONE

    def end(self, truncated: bool) -> None:
        # A true ending stands, even if the step limit falls on the same step.
        if self.begun and self.ending != "terminated":
            if not self.ending:  # a request that comes after the ending is for the next episode
                self.requested = False
            self.ending = "truncated" if truncated else "terminated"

    def begin(self) -> None:
        self.begun = True
        self.agent.on_episode_begin()

    def wants_decision(self, clock: int) -> bool:
        """Whether it decides now. Periods follow one clock, so that agents decide in one batch."""
        period = self.setup.decision_period
        return self.requested or (period is not None and (not self.decided or clock % period == 0))

    def report_decision(self, rows: StepsBuilder) -> None:
        self.requested = False
        observations, mask = self._observe(), self.agent.mask()
        rows.decision(self.id, observations, self.reward, mask, self.membership())
        self.decided, self.reward, self.group_reward = True, 0.0, 0.0

    def report_ending(self, rows: StepsBuilder) -> None:
        """Add the terminal row of an episode that has ended, and forget the episode."""
        reward, membership = self.reward, self.membership()  # final, whatever `observe` does
        if self.decided and self.ending == "truncated":
            rows.terminal(
                self.id, self._observe(), self.reward, True, self.membership(), self._mask
            )
        elif self.decided:
            rows.terminal(self.id, self._observe_ending(), reward, False, membership)
        elif self.begun and self.ending == "terminated":  # which only a match counts
            rows.terminal(self.id, self._blank(), reward, False, membership)
        self.clear()

    def perform(self) -> None:
        """Act for one step."""
        action = self.action
        if action is not None and self.ending is None:
            if self.setup.decision_period is None:
                self.action = None
            self.agent.act(action)

    def count_step(self) -> None:
        self.steps += self.begun
        limit = self.setup.max_steps
        if limit is not None and self.steps >= limit:
            self.end(truncated=True)

    def ask_heuristic(self) -> Action:
        names = [sensor.name for sensor in self.spec.observations]
        seen = [each.copy() for each in self.history]
        action = self.agent.heuristic(
            seen[0] if self.setup.has_one_sensor else dict(zip(names, seen, strict=True))
        )
        wanted = self.spec.actions
        if not (
            isinstance(action, Action)
            and action.continuous.shape == (wanted.continuous,)
            and action.discrete.shape == (len(wanted.branches),)
            and all(0 <= c < n for c, n in zip(action.discrete, wanted.branches, strict=True))
        ):
            raise PlaysmithError(
                f"The heuristic of behavior {self.behavior!r} returned {action!r}. Return "
                f"Action(continuous=[...], discrete=[...]) that fits its actions: {wanted}."
            )
        return action

    def save(self) -> dict[str, Any]:
        action = self.action and [self.action.continuous, self.action.discrete]
        saved = {name: getattr(self, name) for name in _SAVED}
        return saved | {"action": action, "history": self.history}

    def load(self, saved: dict[str, Any]) -> None:
        for name in _SAVED:
            setattr(self, name, saved[name])
        self.action = saved["action"] and Action(*saved["action"])
        self.history = saved["history"]

    def _blank(self) -> list[Array]:
        return [np.zeros(sensor.shape, sensor.dtype) for sensor in self.spec.observations]

    def _mask(self) -> Any:
        mask = self.agent.mask()
        return np.ones(self.spec.actions.choices, bool) if mask is None else mask

    def _observe_ending(self) -> list[Array]:
        """What the agent sees at a true ending, or the last that it saw if it cannot look."""
        previous = self.history
        if self.setup.state is self:  # or else it has been added again, and is somewhere new
            with suppress(Exception):  # a dead agent may have no body left to observe from
                frames = self._observe()
                if all(np.isfinite(frame).all() for frame in frames):
                    return frames
        return previous

    def _observe(self) -> list[Array]:
        """Take a new observation, and return it stacked on the earlier ones."""
        seen, sensors = self.agent.observe(), self.setup.frame_spec.observations
        by_name = seen if isinstance(seen, Mapping) else {sensors[0].name: seen}
        if len(by_name) != len(sensors) or not all(sensor.name in by_name for sensor in sensors):
            raise PlaysmithError(
                f"Agent {self.id} of behavior {self.behavior!r} must return a dict from "
                f"observe() with exactly its declared sensors: {[each.name for each in sensors]}."
            )
        frames = [
            read_frame(by_name[sensor.name], sensor, self.behavior, self.id) for sensor in sensors
        ]
        if self.setup.stack > 1:
            frames = [
                np.concatenate([old[len(new) :], new])
                for old, new in zip(self.history or self._blank(), frames, strict=True)
            ]
        self.history = frames
        return frames
