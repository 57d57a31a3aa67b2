"""All the agents of an academy, seen as column batches."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from playsmith.academy.agent import Action, Agent
from playsmith.academy.agent_state import AgentState
from playsmith.demos.writing import Recorder
from playsmith.errors import PlaysmithError
from playsmith.spec import BehaviorSpec
from playsmith.steps import Actions, Steps, StepsBuilder
from playsmith.steps.batches import Taught

if TYPE_CHECKING:
    from playsmith.academy.academy import Academy


class AgentRegistry:
    """A step is `gather`, `assign`, `perform`, `count_step`. Agents may come and go in any part."""

    def __init__(self) -> None:
        self.seats: dict[int, AgentState] = {}
        self.specs: dict[str, BehaviorSpec] = {}
        self.clock = 0
        self._next_id = 0
        self.recorders: list[tuple[str, Recorder]] = []
        self._gathered: dict[str, Steps] = {}
        self._rows: dict[str, StepsBuilder] = {}
        self._deciding: dict[str, list[AgentState]] = {}
        self._leaving: list[AgentState] = []

    def add(self, academy: "Academy", agent: Agent) -> AgentState:
        if not isinstance(agent, Agent) or not hasattr(agent, "_seat"):
            raise PlaysmithError(
                f"Cannot add {agent!r}. Add an instance of an Agent subclass, whose __init__ "
                "calls super().__init__(behavior, observations=..., ...)."
            )
        if agent._seat is not None and agent._seat not in self._leaving:
            raise PlaysmithError(f"This {type(agent).__name__} is already in an academy.")
        seat = AgentState(academy, agent, self._next_id)
        spec = self.specs.setdefault(agent.behavior, seat.spec)
        if spec != seat.spec:
            raise PlaysmithError(
                f"Agents of behavior {agent.behavior!r} share one policy, so they must match.\n"
                f"  The first has {spec}\n  This one has  {seat.spec}\n"
                "Make them the same, or give this one another behavior name."
            )
        self._rows.setdefault(agent.behavior, StepsBuilder(agent.behavior, spec))
        agent._seat = self.seats[seat.id] = seat
        self._next_id += 1
        if agent._group:
            agent._group._seats.append(seat)
        return seat

    def remove(self, agent: Agent) -> None:
        """The agent keeps its seat until the next step, so it can still be given a last reward."""
        seat = agent._seated()
        if self.seats.get(seat.id) is seat:
            del self.seats[seat.id]
            seat.ending = seat.ending or "terminated"
            self._leaving.append(seat)

    def restart(self) -> None:
        self.clock = 0
        for _, recorder in self.recorders:
            recorder._cut_open_episodes()
        self._release_leavers()
        for rows in self._rows.values():
            rows.build()
        for seat in self.seats.values():
            if seat.begun:  # a request from before the first step has no episode to end with
                seat.requested = False
            seat.clear()

    def gather(self) -> dict[str, Steps]:
        # All last observations come before any restart, which may move what others see.
        self._release_leavers()
        for seat in list(self.seats.values()):
            if seat.ending:
                seat.report_ending(self._rows[seat.agent.behavior])
        for seat in list(self.seats.values()):
            if not seat.begun and seat.id in self.seats:
                seat.begin()
        self._deciding = {}
        for seat in list(self.seats.values()):
            if seat.begun and not seat.ending and seat.wants_decision(self.clock):
                seat.report_decision(self._rows[seat.agent.behavior])
                self._deciding.setdefault(seat.agent.behavior, []).append(seat)
        self._gathered = {behavior: rows.build() for behavior, rows in self._rows.items() if rows}
        return dict(self._gathered)

    def assign(self, actions: Mapping[str, Actions]) -> None:
        for behavior, recorder in self.recorders:
            if behavior in actions and behavior in self._gathered and not recorder._file.closed:
                recorder._write(self._gathered[behavior], actions[behavior])
        for behavior, batch in actions.items():
            # Copies, so that a game which changes its action cannot change what is learned.
            rows = batch.continuous.astype(np.float32), batch.discrete.astype(np.int64)
            for seat, *parts in zip(self._deciding.get(behavior, ()), *rows, strict=True):
                seat.action = Action(*parts)

    def perform(self) -> None:
        for seat in list(self.seats.values()):
            seat.perform()

    def count_step(self) -> None:
        self.clock += 1
        for seat in self.seats.values():
            seat.count_step()

    def ask_heuristics(self, behavior: str) -> Actions:
        return self._ask(behavior, self._deciding.get(behavior, []))

    def ask_teachers(self, behavior: str) -> Taught | None:
        seats = self._deciding.get(behavior, [])
        if not (teachers := [seat for seat in seats if seat.agent.teaching]):
            return None
        return Taught(np.array([seat in teachers for seat in seats]), self._ask(behavior, teachers))

    def _ask(self, behavior: str, seats: list[AgentState]) -> Actions:
        if not (chosen := [seat.ask_heuristic() for seat in seats]):
            return Actions.of(None, None, 0, self.specs[behavior].actions)
        continuous = np.array([action.continuous for action in chosen]).clip(-1, 1)
        return Actions(continuous, np.array([action.discrete for action in chosen]))

    def save(self) -> dict[str, Any]:
        return {
            "clock": self.clock,
            "next_id": self._next_id,
            "seats": [seat.save() for seat in self.seats.values()],
            "behaviors": [seat.agent.behavior for seat in self.seats.values()],
            "deciding": {name: [s.id for s in seats] for name, seats in self._deciding.items()},
        }

    def load(self, saved: dict[str, Any]) -> bool:
        """False if the game does not have the same agents, in the same order, as it had."""
        seats = list(self.seats.values())
        waiting = {agent_id for ids in saved["deciding"].values() for agent_id in ids}
        if [seat.agent.behavior for seat in seats] != saved["behaviors"] or not waiting <= {
            state["id"] for state in saved["seats"]
        }:
            return False
        self.restart()
        for seat, state in zip(seats, saved["seats"], strict=True):
            seat.load(state)
        self.seats = {seat.id: seat for seat in seats}
        self.clock, self._next_id = saved["clock"], saved["next_id"]
        self._deciding = {n: [self.seats[i] for i in ids] for n, ids in saved["deciding"].items()}
        return True

    def _release_leavers(self) -> None:
        leaving, self._leaving = self._leaving, []
        for seat in leaving:
            seat.report_ending(self._rows[seat.agent.behavior])
            if (group := seat.agent._group) and seat in group._seats:
                group._seats.remove(seat)
            if seat.agent._seat is seat:
                seat.agent._seat = None
