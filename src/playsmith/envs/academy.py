"""An Academy game as an Environment."""

from collections.abc import Mapping
from typing import Any

from playsmith.academy.api import Academy, stepper_of
from playsmith.envs.base import Environment, draw
from playsmith.errors import PlaysmithError
from playsmith.settings.parameters import Values, store_of
from playsmith.spec import Array, BehaviorSpec
from playsmith.stats import Summary
from playsmith.steps import Actions, Steps


class AcademyEnvironment(Environment):
    """Offers the behaviors that an Academy does not play itself."""

    has_heuristics = True

    def __init__(self, academy: Academy) -> None:
        self._academy, self._stepper = academy, stepper_of(academy)

    @property
    def specs(self) -> Mapping[str, BehaviorSpec]:
        specs = self._stepper.registry.specs
        return {name: spec for name, spec in specs.items() if name not in self._stepper.players}

    def reset(self, seed: int, parameters: Values) -> dict[str, Steps]:
        store_of(self._academy.parameters).configure(parameters, seed)
        self._academy.reset(seed)
        if self._stepper.players and not self.specs:
            raise PlaysmithError(
                "The game plays all of its behaviors itself, which leaves none to take over. "
                "Attach a model only where the game runs on its own, not in its factory."
            )
        return self._stepper.gather()

    def step(self, actions: Mapping[str, Actions]) -> dict[str, Steps]:
        self._stepper.advance(actions, self._academy.simulate)
        return self._stepper.gather()

    def set_parameters(self, parameters: Values) -> None:
        store_of(self._academy.parameters).configure(parameters)

    def heuristic_actions(self, behavior: str) -> Actions:
        return self._stepper.registry.ask_heuristics(behavior)

    def take_stats(self) -> dict[str, Summary]:
        return self._stepper.stats.take()

    def render(self) -> Array | None:
        return draw(self._academy)

    def save(self) -> dict[str, Any] | None:
        world = self._academy.save_state()
        if world is None:
            return None
        rng = self._academy.rng.bit_generator.state
        agents, parameters = (
            self._stepper.registry.save(),
            store_of(self._academy.parameters).save(),
        )
        return {"world": world, "rng": rng, "roster": agents, "parameters": parameters}

    def load(self, saved: dict[str, Any]) -> bool:
        if "roster" not in saved:
            return False
        self._academy.load_state(saved["world"])
        self._academy.rng.bit_generator.state = saved["rng"]
        store_of(self._academy.parameters).load(saved["parameters"])
        return self._stepper.registry.load(saved["roster"])
