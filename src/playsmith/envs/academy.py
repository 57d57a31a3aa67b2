"""An Academy game as an Environment."""

from collections.abc import Mapping
from typing import Any

from playsmith.academy.academy import Academy
from playsmith.envs.base import Environment, draw
from playsmith.errors import PlaysmithError
from playsmith.settings.parameters import Values
from playsmith.spec import Array, BehaviorSpec
from playsmith.stats import Summary
from playsmith.steps import Actions, Steps


class AcademyEnvironment(Environment):
    has_heuristics = True

    def __init__(self, academy: Academy) -> None:
        self._academy = academy

    @property
    def specs(self) -> Mapping[str, BehaviorSpec]:
        specs = self._academy._registry.specs
        return {name: spec for name, spec in specs.items() if name not in self._academy._players}

    def reset(self, seed: int, parameters: Values) -> dict[str, Steps]:
        self._academy.parameters._configure(parameters, seed)
        self._academy.reset(seed)
        if self._academy._players and not self.specs:
            raise PlaysmithError(
                "The game plays all of its behaviors itself, which leaves none to take over. "
                "Attach a model only where the game runs on its own, not in its factory."
            )
        return self._academy._gather()

    def step(self, actions: Mapping[str, Actions]) -> dict[str, Steps]:
        self._academy._advance(actions)
        return self._academy._gather()

    def set_parameters(self, parameters: Values) -> None:
        self._academy.parameters._configure(parameters)

    def heuristic_actions(self, behavior: str) -> Actions:
        return self._academy._registry.ask_heuristics(behavior)

    def take_stats(self) -> dict[str, Summary]:
        return self._academy._stats.take()

    def render(self) -> Array | None:
        return draw(self._academy)

    def save(self) -> dict[str, Any] | None:
        world = self._academy.save_state()
        if world is None:
            return None
        rng = self._academy.rng.bit_generator.state
        roster, parameters = self._academy._registry.save(), self._academy.parameters._save()
        return {"world": world, "rng": rng, "roster": roster, "parameters": parameters}

    def load(self, saved: dict[str, Any]) -> bool:
        if "roster" not in saved:
            return False
        self._academy.load_state(saved["world"])
        self._academy.rng.bit_generator.state = saved["rng"]
        self._academy.parameters._load(saved["parameters"])
        return self._academy._registry.load(saved["roster"])
