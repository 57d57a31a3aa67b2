"""The academy's bookkeeping for one agent."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from playsmith.academy.agent import Action, Agent
from playsmith.academy.sensors import read_frame, stacked
from playsmith.errors import PlaysmithError
from playsmith.spec import Array
from playsmith.steps import StepsBuilder
from playsmith.steps.builder import ALONE, Membership

if TYPE_CHECKING:
    from playsmith.academy.academy import Academy

_SAVED = (
    "id",
    "begun",
    "decided",
    "requested",
    "ending",
    "steps",
    "reward",
    "group_reward",
    "episode_reward",
)


class AgentState:
    def __init__(self, academy: "Academy", agent: Agent, agent_id: int) -> None:
        self.academy = academy
        self.agent = agent
        self.id = agent_id
        sensors = agent._frame_spec.observations
        whole = tuple(stacked(each, agent._stack) for each in sensors)
        self.spec = replace(agent._frame_spec, observations=whole)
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
                f"Agent {self.id} of behavior {self.agent.behavior!r} was given the reward "
                f"{reward!r}. Make the reward a single number."
            ) from None

    def membership(self) -> Membership:
        agent = self.agent
        if agent._group or agent._team:
            return Membership(
                agent._team, agent._group._number if agent._group else 0, self.group_reward
            )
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
        """Periods follow the academy's clock, so that agents decide together in one batch."""
        period = self.agent._decision_period
        return self.requested or (period is not None and (not self.decided or clock % period == 0))

    def report_decision(self, rows: StepsBuilder) -> None:
        self.requested = False
        observations, mask = self._observe(), self.agent.mask()
        rows.decision(self.id, observations, self.reward, mask, self.membership())
        self.decided, self.reward, self.group_reward = True, 0.0, 0.0

    def report_ending(self, rows: StepsBuilder) -> None:
        if self.decided:
            if self.ending == "truncated":
                rows.terminal(
                    self.id, self._observe(), self.reward, True, self.membership(), self._mask
                )
            else:
                reward, membership = (
                    self.reward,
                    self.membership(),
                )  # final, whatever `observe` does
                rows.terminal(self.id, self._observe_ending(), reward, False, membership)
        elif self.begun and self.ending == "terminated":  # which only a match counts
            blank = [np.zeros(each.shape, each.dtype) for each in self.spec.observations]
            rows.terminal(self.id, blank, self.reward, False, self.membership())
        self.clear()

    def perform(self) -> None:
        """Act for one step."""
        action = self.action
        if action is not None and self.ending is None:
            if self.agent._decision_period is None:
                self.action = None
            self.agent.act(action)

    def count_step(self) -> None:
        self.steps += self.begun
        limit = self.agent._max_steps
        if limit is not None and self.steps >= limit:
            self.end(truncated=True)

    def ask_heuristic(self) -> Action:
        names = [sensor.name for sensor in self.spec.observations]
        seen = [each.copy() for each in self.history]
        action = self.agent.heuristic(
            seen[0] if self.agent._has_one_sensor else dict(zip(names, seen, strict=True))
        )
        wanted = self.spec.actions
        if not (
            isinstance(action, Action)
            and action.continuous.shape == (wanted.continuous,)
            and action.discrete.shape == (len(wanted.branches),)
            and all(0 <= c < n for c, n in zip(action.discrete, wanted.branches, strict=True))
        ):
            raise PlaysmithError(
                f"The heuristic of behavior {self.agent.behavior!r} returned {action!r}. Return "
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

    def _mask(self) -> Any:
        mask = self.agent.mask()
        return np.ones(self.spec.actions.choices, bool) if mask is None else mask

    def _observe_ending(self) -> list[Array]:
        """What the agent sees at a true ending, or the last that it saw if it cannot look."""
        previous = self.history
        if self.agent._seat is self:  # or else it has been added again, and is somewhere new
            with suppress(Exception):  # a dead agent may have no body left to observe from
                frames = self._observe()
                if all(np.isfinite(frame).all() for frame in frames):
                    return frames
        return previous

    def _observe(self) -> list[Array]:
        """Take a new observation, and return it stacked on the earlier ones."""
        agent, sensors = self.agent, self.agent._frame_spec.observations
        seen = agent.observe()
        by_name = seen if isinstance(seen, Mapping) else {sensors[0].name: seen}
        if len(by_name) != len(sensors) or not all(sensor.name in by_name for sensor in sensors):
            raise PlaysmithError(
                f"Agent {self.id} of behavior {agent.behavior!r} must return a dict from "
                f"observe() with exactly its declared sensors: {[each.name for each in sensors]}."
            )
        frames = [
            read_frame(by_name[sensor.name], sensor, agent.behavior, self.id) for sensor in sensors
        ]
        if agent._stack > 1:
            past = self.history or [np.zeros(s.shape, s.dtype) for s in self.spec.observations]
            frames = [
                np.concatenate([old[len(new) :], new])
                for old, new in zip(past, frames, strict=True)
            ]
        self.history = frames
        return frames
