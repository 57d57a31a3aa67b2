"""Agents that win or lose together."""

from typing import TYPE_CHECKING

from playsmith.academy.agent import Agent

if TYPE_CHECKING:
    from playsmith.academy.agent_state import AgentState


class Group:
    """`Academy.group` makes one. Train its members with `trainer_type: poca`.

    A member that is removed from the academy has died, and is a member again if it is added back.
    """

    def __init__(self, number: int) -> None:
        self._number = number
        self._seats: list[AgentState] = []  # of the members that are in the academy

    def add(self, agent: Agent) -> None:
        """Let an agent join. It leaves any other group."""
        if old := agent._group:
            old.remove(agent)
        agent._group = self
        if agent._seat:
            self._seats.append(agent._seat)

    def remove(self, agent: Agent) -> None:
        if agent._group is self:
            agent._group = None
            self._seats = [seat for seat in self._seats if seat.agent is not agent]

    def add_reward(self, reward: float) -> None:
        """Credit the group as a whole."""
        for seat in self._seats:
            seat.group_reward += seat.as_reward(reward)

    def end_episode(self) -> None:
        for seat in self._seats:
            seat.end(truncated=False)

    def interrupt_episode(self) -> None:
        for seat in self._seats:
            seat.end(truncated=True)
