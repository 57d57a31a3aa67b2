"""Who decides when a game is played without learning: a model, the heuristic, or chance."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np

from playsmith.config import load_config
from playsmith.envs.base import Environment
from playsmith.errors import PlaysmithError
from playsmith.runtime.policy import OnnxPolicy
from playsmith.spec import ActionSpec
from playsmith.steps import Actions, Steps, check_steps
from playsmith.training.folder import RunFolder

Decide: TypeAlias = Callable[[Steps], Actions]
Cast: TypeAlias = Callable[[str], Decide]
"""Finds who decides for a behavior, when it first appears."""

HEURISTIC, RANDOM = "heuristic", "random"


@dataclass(frozen=True)
class Model:
    """What the MODEL argument of a command stands for."""

    name: str
    game: str | None = None  # what a run folder was trained on
    parameters: Mapping[str, float] | None = None

    @staticmethod
    def find(name: str) -> "Model":
        if name in (HEURISTIC, RANDOM) or Path(name).is_file():
            return Model(name)
        folder = RunFolder(Path(name))
        if not folder.configuration.is_file():
            under_results = RunFolder(Path("results", name))
            guess = f" Did you mean {under_results.path}?" * under_results.configuration.is_file()
            raise PlaysmithError(
                f"{name} is not a run folder or a model.{guess} Give a folder such as "
                f"results/ball, an .onnx file, `{HEURISTIC}` or `{RANDOM}`."
            )
        settings = load_config(folder.configuration)
        return Model(name, settings.env_settings.env_path, settings.environment_parameters)

    def cast(self, environment: Environment, seed: int, deterministic: bool) -> Cast:
        rng = np.random.default_rng([seed, 1])  # apart from the game's own stream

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


def random_actions(spec: ActionSpec, mask: np.ndarray, rng: np.random.Generator) -> Actions:
    """Uniform over the continuous range and over the allowed choices."""
    scores = rng.random(mask.shape) + mask
    discrete = np.zeros((len(mask), len(spec.branches)), np.int32)
    for branch, choices in enumerate(spec.branch_slices):
        discrete[:, branch] = scores[:, choices].argmax(axis=1)
    return Actions(rng.uniform(-1, 1, (len(mask), spec.continuous)).astype(np.float32), discrete)


def play(
    environment: Environment, cast: Cast, seed: int, parameters: Mapping[str, float] | None = None
) -> Iterator[dict[str, Steps]]:
    """Each step of the game, for as long as the caller wants them."""
    players: dict[str, Decide] = {}
    steps = environment.reset(seed, parameters or {})
    while True:
        for behavior, each in steps.items():
            if behavior not in players:
                players[behavior] = cast(behavior)
            check_steps(behavior, environment.specs[behavior], each)
        yield steps
        steps = environment.step({name: players[name](each) for name, each in steps.items()})
