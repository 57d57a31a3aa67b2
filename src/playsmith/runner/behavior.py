"""One behavior on the desktop: a Trainer with compiled learners, and its policy file."""

import zlib
from dataclasses import asdict
from typing import Any

import numpy as np

from playsmith.algorithms.base import Functions
from playsmith.algorithms.cloning import Cloning
from playsmith.algorithms.compiled import CompiledLearner
from playsmith.algorithms.factory import make_algorithm
from playsmith.algorithms.group_critic import GroupCritic
from playsmith.algorithms.rewards import RewardModels
from playsmith.demos.transitions import demonstrations, read_recordings
from playsmith.errors import PlaysmithError
from playsmith.experience.layouts import group_critic_layouts, reward_layouts
from playsmith.experience.normalizer import blank_normalizer, normalizer_inputs
from playsmith.experience.rollout import Rollout
from playsmith.export.algorithm_graphs import acting_graph
from playsmith.export.policy import policy_model
from playsmith.runner.compilation_cache import use_compilation_cache
from playsmith.runner.devices import choose_device
from playsmith.runner.memory_limits import require_room_for_experience, require_room_for_networks
from playsmith.runtime.graph import OnnxGraph
from playsmith.settings.behavior import CloningSettings, GAILSignal, TrainerSettings
from playsmith.settings.game import ImageOrder
from playsmith.spec import Arrays, BehaviorSpec
from playsmith.trainers.cloning import recording_layouts
from playsmith.trainers.schedule import Auxiliary
from playsmith.trainers.trainer import Trainer

# The settings that give saved weights their shape or their meaning.
NETWORK_KEYS = tuple(
    f"network_settings.{key}"
    for key in ("hidden_units", "num_layers", "normalize", "memory.memory_size")
)
_ENCODER_KEYS = "network_settings.vis_encode_type", "network_settings.goal_conditioning_type"
CRITIC_KEYS = "trainer_type", "hyperparameters.shared_critic", "hyperparameters.scale_rewards"
_IMAGE_REUSE = 20  # about how much more work an image's rows are than their weights suggest


class Behavior:
    def __init__(
        self,
        name: str,
        spec: BehaviorSpec,
        settings: TrainerSettings[Any],
        seed: int,
        device: str | None = "cpu",
        image_order: ImageOrder = "auto",
    ) -> None:
        self.name, self.settings = name, settings
        use_compilation_cache()
        weights, playing = np.random.default_rng([seed, zlib.crc32(name.encode())]).spawn(2)
        require_room_for_networks(name, spec, settings)
        self.algorithm = make_algorithm(name, spec, settings)
        hyper, layouts = settings.hyperparameters, self.algorithm.layouts
        require_room_for_experience(name, spec, settings, layouts)
        state = self.algorithm.init(weights)
        work = layouts.minibatch_rows * sum(x.size for n, x in state.items() if n[:6] == "model.")
        sees = any(sensor.rank == 3 for sensor in spec.observations)
        self.device = choose_device(device, work * (_IMAGE_REUSE if sees else 1))

        def recordings(user: GAILSignal | CloningSettings | None) -> Rollout | None:
            if user is None:
                return None
            return demonstrations(read_recordings(user.demo_path, image_order), name, spec)

        def learner(functions: Functions) -> CompiledLearner:
            state.update(functions.init(weights) | state)
            return CompiledLearner(functions, self.device)

        auxiliary = Auxiliary(gail_recordings=recordings(settings.reward_signals.gail))
        network, signals = settings.network_settings, self.algorithm.signals
        if settings.algorithm.experience == "group_rollout":
            members = group_critic_layouts(
                spec, network.memory_size, len(signals), hyper.batch_size
            )
            critic = GroupCritic(spec, members, network, hyper, signals)
            auxiliary = auxiliary._replace(group_critic=learner(critic))
        if settings.reward_signals.learned:
            columns = reward_layouts(spec, settings.reward_signals, hyper.batch_size)
            models = RewardModels(spec, columns, settings.reward_signals.learned)
            auxiliary = auxiliary._replace(rewards=learner(models))
        if shown := recordings(settings.behavioral_cloning):
            columns = recording_layouts(spec, network, settings.cloning_batch_size, shown)
            cloning = Cloning.beside(self.algorithm, columns)
            auxiliary = auxiliary._replace(cloning=learner(cloning), cloning_recordings=shown)
        normalizer = normalizer_inputs(blank_normalizer(spec, settings.normalizes))
        self.trainer = Trainer(
            name,
            spec,
            settings,
            # ONNX Runtime answers sooner than XLA, and never recompiles for a new agent count.
            actor=OnnxGraph(acting_graph(self.algorithm, normalizer | state).SerializeToString()),
            learner=CompiledLearner(self.algorithm, self.device),
            state=state,
            rng=playing,
            auxiliary=auxiliary,
        )

    def export(self, weights: Arrays | None = None) -> bytes:
        """The policy file, which has been run once as Unity runs it: on blank inputs.

        `weights` are an earlier value of `Trainer.weights`.
        """
        trainer = self.trainer
        model = policy_model(
            trainer.behavior, self.algorithm, trainer.learned.state, weights or trainer.weights
        )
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

    def changes(self, saved: dict[str, Any], keys: tuple[str, ...]) -> list[str]:
        now, then = asdict(self.trainer.settings), saved["settings"]
        return [
            f"{key} was {_look_up(then, key)}, and is now {_look_up(now, key)}"
            for key in keys
            if _look_up(then, key) != _look_up(now, key)
        ]

    def require_same_network(self, saved: dict[str, Any], source: str, critic: bool = True) -> None:
        trainer, sensors = self.trainer, self.trainer.spec.observations
        trainer.spec.require_fit(trainer.behavior, BehaviorSpec.from_json(saved["spec"]), source)
        matter = any(each.rank == 3 for each in sensors), any(each.goal for each in sensors)
        keys = NETWORK_KEYS + tuple(
            key for key, used in zip(_ENCODER_KEYS, matter, strict=True) if used
        )
        changes = self.changes(saved, keys + CRITIC_KEYS * critic)
        if critic and not changes:  # a reward model's network, say
            state = trainer.learned.state
            changes = [
                f"the weights {name} had the shape {list(old.shape)}, and now have "
                f"{list(state[name].shape)}"
                for name, old in saved["trainer"]["state"].items()
                if name in state and state[name].shape != old.shape
            ][:1]
        if changes:
            listed = "".join(f"\n  {change}" for change in changes)
            raise PlaysmithError(
                f"The settings of behavior {trainer.behavior!r} do not fit {source}:{listed}\n"
                "Put them back, or start a new run. Nothing was changed."
            )

    def require_every_weight(self, saved: dict[str, Any], source: str) -> None:
        """For resuming. Only a reward signal or cloning that has been added may start afresh."""
        settings, learned, then = self.trainer.settings, self.trainer.learned, saved["settings"]
        added = {
            name for name in settings.reward_signals.active if not then["reward_signals"].get(name)
        }
        if not then["behavioral_cloning"]:
            added.add("cloning_adam")
        missing = [
            name
            for name in learned.state
            if name not in saved["trainer"]["state"] and added.isdisjoint(name.split("."))
        ]
        if settings.network_settings.normalize:
            kept = saved["trainer"]["normalizer"]
            missing += [f"normalizer.{key}" for key in learned.normalizer if key not in kept]
        if missing:
            more = f" and {len(missing) - 1} more" if missing[1:] else ""
            raise PlaysmithError(
                f"Behavior {self.trainer.behavior!r} needs the weights {missing[0]}{more}, which "
                f"{source} lacks. Put back the settings that it was trained with, or start a new "
                "run from it with --initialize-from. Nothing was changed."
            )


def _look_up(settings: Any, key: str) -> Any:
    for part in key.split("."):
        settings = settings.get(part) if settings else None
    return settings
