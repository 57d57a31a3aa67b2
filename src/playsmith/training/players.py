"""Who decides when a game is played outside a run: a model, the heuristic, or chance."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np

from playsmith.academy.academy import Player
from playsmith.envs.base import Environment
from playsmith.errors import PlaysmithError, suggest
from playsmith.runtime.bundle import Bundle, is_bundle
from playsmith.runtime.policy import OnnxPolicy
from playsmith.steps import Actions, Steps, check_steps, random_actions
from playsmith.training.folder import RunFolder

Decide: TypeAlias = Callable[[Steps], Actions]
Cast: TypeAlias = Callable[[str], Decide]
"""Finds who decides for a behavior, when it first appears."""

HEURISTIC, RANDOM = "heuristic", "random"


@dataclass(frozen=True)
class Model:
    """What the MODEL argument of a command stands for."""

    name: str
    game: str | None = None  # what a run folder or a bundle was made for
    parameters: Mapping[str, float] | None = None
    bundle: Bundle | None = None

    @staticmethod
    def find(name: str) -> "Model":
        if name in (HEURISTIC, RANDOM) or Path(name).is_file():
            return Model(name)
        if is_bundle(Path(name)):
            bundle = Bundle(Path(name))
            return Model(name, bundle.game, bundle=bundle)
        others = f", a bundle, an .onnx file, `{HEURISTIC}` or `{RANDOM}`"
        folder = RunFolder.find(Path(name), others)
        from playsmith.config import load_config  # which a shipped game cannot import

        settings = load_config(folder.configuration)
        return Model(name, settings.env_settings.env_path, settings.environment_parameters)

    def cast(self, environment: Environment, seed: int, deterministic: bool) -> Cast:
        rng = np.random.default_rng([seed, 1])  # apart from the game's own stream
        if bundle := self.bundle:
            frozen = OnnxPolicy(bundle.path, bundle.freeze(), deterministic=deterministic, rng=rng)
            return cast_for_one(environment, bundle.behavior, frozen)

        def find_player(behavior: str) -> Decide:
            spec = environment.specs[behavior]
            if self.name == RANDOM:
                return lambda steps: random_actions(spec.actions, steps.decisions.mask, rng)
            if self.name == HEURISTIC:
                return lambda steps: environment.heuristic_actions(behavior)
            path = Path(self.name)
            path = path if path.is_file() else RunFolder(path).model(behavior)
            if not path.is_file() and len(models := list(path.parent.glob("*.onnx"))) == 1:
                (path,) = models  # the same game may go by another name
            policy = OnnxPolicy(path, deterministic=deterministic, rng=rng)
            policy.require_fit(behavior, spec)
            return policy.decide

        return find_player


def cast_for_one(environment: Environment, name: str, player: Player) -> Cast:
    """`player` takes the behavior `name`, or the game's only one. Others use their heuristic."""
    taken: list[str] = []

    def find_player(behavior: str) -> Decide:
        specs = environment.specs
        if behavior == name or len(specs) == 1:
            player.require_fit(behavior, specs[behavior])
            taken.append(behavior)
            return player.decide
        if not taken and name not in specs:
            raise PlaysmithError(f"The game has no behavior {name!r}. {suggest(name, specs)}")
        return lambda steps: environment.heuristic_actions(behavior)

    return find_player


def play(
    environment: Environment,
    cast: Cast,
    seed: int,
    parameters: Mapping[str, float] | None = None,
    *,
    checked: bool = True,
) -> Iterator[dict[str, Steps]]:
    """Each step of the game, for as long as the caller wants them."""
    players: dict[str, Decide] = {}
    steps = environment.reset(seed, parameters or {})
    while True:
        for behavior, each in steps.items():
            if behavior not in players:
                players[behavior] = cast(behavior)
            if checked:
                check_steps(behavior, environment.specs[behavior], each)
        yield steps
        steps = environment.step({name: players[name](each) for name, each in steps.items()})
