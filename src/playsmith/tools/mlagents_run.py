"""Reads a run of `mlagents-learn` as if it were Playsmith's, through its `.onnx` actor."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from playsmith.config import load_config
from playsmith.errors import PlaysmithError
from playsmith.results.folder import RunFolder
from playsmith.runner.behavior import Behavior
from playsmith.runner.warm_start import take_from_model
from playsmith.runtime.policy import OnnxPolicy
from playsmith.settings.behavior import RewardSignals
from playsmith.spec import BehaviorSpec


def mlagents_specs(run: RunFolder, game_given: bool) -> dict[str, BehaviorSpec]:
    """The spec of each policy in a run of ML-Agents. A run of Playsmith's gives none."""
    if run.has_checkpoint:
        return {}
    # A run that was killed has only the copies in each behavior's folder.
    models = [*run.final_models(), *(each.parent for each in run.path.glob("*/*-*.onnx"))]
    specs = {}
    for name in sorted({each.name.removesuffix(".onnx") for each in models}):
        policy = OnnxPolicy(run.find_model(name), deterministic=False, rng=np.random.default_rng(0))
        if policy.signature.version == 2 and not game_given:
            raise PlaysmithError(
                f"{policy.path} is from an early ML-Agents, whose models do not say how the "
                "agent's sensors and branches are divided. Add --env with a build of the game."
            )
        specs[name] = policy.spec
    return specs


class ImportedRun(RunFolder):
    """A run of ML-Agents, with a checkpoint in memory that has one behavior's actor."""

    def __init__(self, run: RunFolder, name: str, spec: BehaviorSpec) -> None:
        super().__init__(run.path)
        model = run.find_model(name)
        trained_as = model.stem if model.parent == run.path else name
        trained = load_config(run.configuration).for_behavior(trained_as)
        # The recordings that it learned from may be long gone, and only its actor is wanted.
        plain = replace(trained, reward_signals=RewardSignals(), behavioral_cloning=None)
        behavior = Behavior(name, spec, plain, seed=0)
        take_from_model(behavior, model)
        learned = behavior.trainer.save_learned()
        actor = {key: x for key, x in learned["state"].items() if key.startswith("model.actor.")}
        saved = {"spec": spec.to_json(), "settings": asdict(trained)}
        self._checkpoint = {"behaviors": {name: saved | {"trainer": learned | {"state": actor}}}}

    def read_checkpoint(self, *, buffers: bool = False) -> dict[str, Any]:
        return self._checkpoint
