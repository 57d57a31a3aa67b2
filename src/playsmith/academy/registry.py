"""All the agents of an academy, seen as column batches."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from playsmith.academy.action import Action
from playsmith.academy.agent_state import AgentHooks, AgentSetup, AgentState
from playsmith.demos.writing import DemoWriter
from playsmith.errors import PlaysmithError
from playsmith.spec import BehaviorSpec
from playsmith.steps import Actions, Steps, StepsBuilder
from playsmith.steps.batches import HeuristicActions


class AgentRegistry:
    """The agents, which may come and go in any part of a step."""

    def __init__(self) -> None:
        self.states: dict[int, AgentState] = {}
        self.specs: dict[str, BehaviorSpec] = {}
        self.clock = 0
        self._next_id = 0
        self.demo_writers: list[tuple[str, DemoWriter]] = []
        self._gathered: dict[str, Steps] = {}
        self._rows: dict[str, StepsBuilder] = {}
        self._deciding: dict[str, list[AgentState]] = {}
        self._leaving: list[AgentState] = []

    def add(self, academy: object, agent: AgentHooks, setup: AgentSetup) -> AgentState:
        if setup.state is not None and setup.state not in self._leaving:
            raise PlaysmithError(f"This {type(agent).__name__} is already in an academy.")
        state = AgentState(academy, agent, setup, self._next_id)
        spec = self.specs.setdefault(state.behavior, state.spec)
        if spec != state.spec:
            raise PlaysmithError(
                f"Agents of behavior {state.behavior!r} share one policy, so they must match.\n"
                f"  The first has {spec}\n  This one has  {state.spec}\n"
                "Make them the same, or give this one another behavior name."
            )
        self._rows.setdefault(state.behavior, StepsBuilder(state.behavior, spec))
        setup.state = self.states[state.id] = state
        self._next_id += 1
        if setup.group:
            setup.group.members.append(state)
        return state

    def remove(self, state: AgentState) -> None:
        """End an agent's episode. Its state lasts until the next step, for a last reward."""
        if self.states.get(state.id) is state:
            del self.states[state.id]
            state.ending = state.ending or "terminated"
            self._leaving.append(state)

    def restart(self) -> None:
        self.clock = 0
        for _, writer in self.demo_writers:
            writer.cut_open_episodes()
        self._release_leavers()
        for rows in self._rows.values():
            rows.build()
        for state in self.states.values():
            if state.begun:  # a request from before the first step has no episode to end with
                state.requested = False
            state.clear()

    def gather(self) -> dict[str, Steps]:
        """End and begin episodes, and collect the rows of the agents that ended or now decide."""
        # All last observations come before any restart, which may move what others see.
        self._release_leavers()
        for state in list(self.states.values()):
            if state.ending:
                state.report_ending(self._rows[state.behavior])
        for state in list(self.states.values()):
            if not state.begun and state.id in self.states:
                state.begin()
        self._deciding = {}
        for state in list(self.states.values()):
            if state.begun and not state.ending and state.wants_decision(self.clock):
                state.report_decision(self._rows[state.behavior])
                self._deciding.setdefault(state.behavior, []).append(state)
        self._gathered = {behavior: rows.build() for behavior, rows in self._rows.items() if rows}
        return dict(self._gathered)

    def assign(self, actions: Mapping[str, Actions]) -> None:
        """Give each deciding agent its action, and record the step."""
        for behavior, writer in self.demo_writers:
            if behavior in actions and behavior in self._gathered:
                writer.write(self._gathered[behavior], actions[behavior])
        for behavior, batch in actions.items():
            # Copies, so that a game which changes its action cannot change what is learned.
            rows = batch.continuous.astype(np.float32), batch.discrete.astype(np.int64)
            for state, *parts in zip(self._deciding.get(behavior, ()), *rows, strict=True):
                state.action = Action(*parts)

    def ask_heuristics(self, behavior: str, only: list[AgentState] | None = None) -> Actions:
        """The heuristic's actions for the deciding agents, or `only` for some of them."""
        states = only or self._deciding.get(behavior, [])
        if not (chosen := [state.ask_heuristic() for state in states]):
            return Actions.of(None, None, 0, self.specs[behavior].actions)
        continuous = np.array([action.continuous for action in chosen]).clip(-1, 1)
        return Actions(continuous, np.array([action.discrete for action in chosen]))

    def ask_teachers(self, behavior: str) -> HeuristicActions | None:
        """The heuristic's actions for the deciding agents whose `teaching` is on, if any."""
        states = self._deciding.get(behavior, [])
        if not (teachers := [state for state in states if state.agent.teaching]):
            return None
        rows = np.array([state in teachers for state in states])
        return HeuristicActions(rows, self.ask_heuristics(behavior, only=teachers))

    def save(self) -> dict[str, Any]:
        return {
            "clock": self.clock,
            "next_id": self._next_id,
            "seats": [state.save() for state in self.states.values()],
            "behaviors": [state.behavior for state in self.states.values()],
            "deciding": {name: [s.id for s in states] for name, states in self._deciding.items()},
        }

    def load(self, saved: dict[str, Any]) -> bool:
        """Restore what `save` gave. False unless the same agents are there, in the same order."""
        states = list(self.states.values())
        waiting = {agent_id for ids in saved["deciding"].values() for agent_id in ids}
        present = {each["id"] for each in saved["seats"]}
        if [state.behavior for state in states] != saved["behaviors"] or waiting - present:
            return False
        self.restart()
        for state, each in zip(states, saved["seats"], strict=True):
            state.load(each)
        self.states = {state.id: state for state in states}
        self.clock, self._next_id = saved["clock"], saved["next_id"]
        self._deciding = {n: [self.states[i] for i in ids] for n, ids in saved["deciding"].items()}
        return True

    def _release_leavers(self) -> None:
        leaving, self._leaving = self._leaving, []
        for state in leaving:
            state.report_ending(self._rows[state.behavior])
            if (group := state.setup.group) and state in group.members:
                group.members.remove(state)
            if state.setup.state is state:
                state.setup.state = None
