"""An academy's step in two halves, so that a trainer can decide between them."""

from collections.abc import Callable, Mapping

from playsmith.academy.agent_state import AgentHooks, AgentSetup
from playsmith.academy.registry import AgentRegistry
from playsmith.errors import PlaysmithError
from playsmith.runtime.host import Host
from playsmith.runtime.policy import OnnxPolicy
from playsmith.stats import Stats
from playsmith.steps import Actions, Steps, check_steps
from playsmith.steps.batches import overwrite


class Stepper:
    """An academy's agents and statistics, and what plays its behaviors in the game."""

    def __init__(self) -> None:
        self.registry = AgentRegistry()
        self.stats = Stats()
        self.players: dict[str, OnnxPolicy | Host | None] = {}  # None is the heuristic

    def add(self, academy: object, agent: AgentHooks, setup: AgentSetup) -> None:
        """Register an agent, if it fits what plays its behavior."""
        state = self.registry.add(academy, agent, setup)
        if player := self.players.get(state.behavior):
            try:
                player.require_fit(state.behavior, state.spec)
            except PlaysmithError:
                self.registry.remove(state)
                raise

    def attach(self, behavior: str, player: OnnxPolicy | Host | None) -> None:
        """Have `player` decide for a behavior."""
        if player and behavior in self.registry.specs:
            player.require_fit(behavior, self.registry.specs[behavior])
        self.players[behavior] = player

    def restart(self) -> None:
        self.registry.restart()
        for player in filter(None, self.players.values()):
            player.abandon_episodes()

    def gather(self) -> dict[str, Steps]:
        """Decide for the behaviors that the game plays itself, and return the others' steps."""
        steps = self.registry.gather()
        for behavior in [name for name in steps if name in self.players]:
            own, player = steps.pop(behavior), self.players[behavior]
            if player is None:
                actions = self.registry.ask_heuristics(behavior)
            elif isinstance(player, Host):  # which drops bad episodes, and does not raise
                actions = player.decide(own, self.registry.ask_teachers(behavior))
            else:
                check_steps(behavior, self.registry.specs[behavior], own)
                actions = player.decide(own)
                if taught := self.registry.ask_teachers(behavior):
                    overwrite(actions, *taught)
            self.registry.assign({behavior: actions})
        return steps

    def advance(self, actions: Mapping[str, Actions], simulate: Callable[[], None]) -> None:
        """Carry out the actions, move the world on, and give the trainers their time."""
        self.registry.assign(actions)
        for state in list(self.registry.states.values()):
            state.perform()
        simulate()
        self.registry.clock += 1
        for state in self.registry.states.values():
            state.count_step()
        for player in self.players.values():
            if isinstance(player, Host):
                player.work()
