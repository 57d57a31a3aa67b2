"""One behavior on the desktop: a Trainer with a compiled learner, and its policy file."""

import zlib
from dataclasses import asdict
from typing import Any

import numpy as np

from playsmith.algorithms import make_algorithm
from playsmith.algorithms.compiled import CompiledLearner
from playsmith.errors import PlaysmithError
from playsmith.experience.moments import normalizer_inputs
from playsmith.export.graphs import acting_graph
from playsmith.export.policy import policy_model
from playsmith.runtime.graph import OnnxGraph
from playsmith.settings import TrainerSettings
from playsmith.spec import BehaviorSpec
from playsmith.trainers.trainer import Trainer

# The settings that give saved weights their shape or their meaning.
_FIXED = (
    "trainer_type",
    "network_settings.hidden_units",
    "network_settings.num_layers",
    "network_settings.normalize",
    "network_settings.memory.memory_size",
    "hyperparameters.shared_critic",
    "hyperparameters.scale_rewards",
)


class Behavior:
    def __init__(
        self, name: str, spec: BehaviorSpec, settings: TrainerSettings[Any], seed: int
    ) -> None:
        weights, playing = np.random.default_rng([seed, zlib.crc32(name.encode())]).spawn(2)
        self.algorithm = make_algorithm(name, spec, settings)
        state = self.algorithm.init(weights)
        self.trainer = Trainer(
            name,
            spec,
            settings,
            # ONNX Runtime answers sooner than XLA, and never recompiles for a new agent count.
            actor=OnnxGraph(acting_graph(self.algorithm, state).SerializeToString()),
            learner=CompiledLearner(self.algorithm),
            state=state,
            rng=playing,
        )

    def export(self) -> bytes:
        """The policy file, which has been run once as Unity runs it: on blank inputs."""
        trainer = self.trainer
        state, normalizer, _ = trainer.learned
        model = policy_model(trainer.behavior, self.algorithm, state, normalizer_inputs(normalizer))
        encoded: bytes = model.SerializeToString()
        graph = OnnxGraph(encoded)
        graph(graph.blank_inputs())
        return encoded

    def save(self) -> dict[str, Any]:
        trainer = self.trainer
        return {
            "spec": trainer.spec.to_json(),
            "settings": asdict(trainer.settings),
            "trainer": trainer.save(
                getattr(trainer.settings.hyperparameters, "save_replay_buffer", True)
            ),
        }

    def require_same_network(self, saved: dict[str, Any], source: str) -> None:
        trainer = self.trainer
        trainer.spec.require_fit(trainer.behavior, BehaviorSpec.from_json(saved["spec"]), source)
        now = asdict(trainer.settings)
        changes = [
            f"\n  {key} was {_look_up(saved['settings'], key)}, and is now {_look_up(now, key)}"
            for key in _FIXED
            if _look_up(saved["settings"], key) != _look_up(now, key)
        ]
        if changes:
            raise PlaysmithError(
                f"The settings of behavior {trainer.behavior!r} do not fit {source}:"
                f"{''.join(changes)}\nPut them back, or start a new run. Nothing was changed."
            )


def _look_up(settings: Any, key: str) -> Any:
    for part in key.split("."):
        settings = settings.get(part) if settings else None
    return settings
