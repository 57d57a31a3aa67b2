"""One behavior on the desktop: builds its Trainer, takes its steps and exports its policy."""

import logging
import time
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from playsmith.algorithms.base import Functions
from playsmith.algorithms.cloning import Cloning
from playsmith.algorithms.compiled import CompiledLearner
from playsmith.algorithms.factory import make_algorithm
from playsmith.algorithms.group_critic import GroupCritic
from playsmith.algorithms.rewards import RewardModels
from playsmith.demos.transitions import demonstrations, read_recordings
from playsmith.experience.layouts import group_critic_layouts, reward_layouts
from playsmith.experience.normalizer import blank_normalizer, normalizer_inputs, update_normalizer
from playsmith.experience.rollout import Rollout
from playsmith.export.godot import godot_model, runner_lacks
from playsmith.export.policy import policy_model
from playsmith.runner.background_updates import BackgroundUpdates
from playsmith.runner.compilation_cache import use_compilation_cache
from playsmith.runner.devices import choose_device
from playsmith.runner.executors import make_actor, make_learner
from playsmith.runner.memory_limits import require_room_for_experience, require_room_for_networks
from playsmith.runtime.graph import OnnxGraph
from playsmith.settings.behavior import CloningSettings, GAILSignal, TrainerSettings
from playsmith.settings.game import ImageOrder
from playsmith.spec import Arrays, BehaviorSpec
from playsmith.steps import Actions, Steps
from playsmith.steps.batches import HeuristicActions
from playsmith.storage import write_atomically
from playsmith.trainers.bad_values import BadValueGuard
from playsmith.trainers.cloning import recording_layouts
from playsmith.trainers.schedule import Auxiliary
from playsmith.trainers.trainer import Trainer

_log = logging.getLogger(__name__)
_IMAGE_REUSE = 20  # about how much more work an image's rows are than their weights suggest


class Behavior:
    """A behavior's settings, its algorithm, and the Trainer that runs it."""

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
        require_room_for_networks(f"behavior {name!r}", spec, settings)
        self.algorithm = make_algorithm(name, spec, settings)
        hyper, layouts = settings.hyperparameters, self.algorithm.layouts
        require_room_for_experience(name, spec, settings, layouts)
        state = self.algorithm.init(weights)
        work = layouts.minibatch_rows * sum(x.size for n, x in state.items() if n[:6] == "model.")
        has_images = any(sensor.rank == 3 for sensor in spec.observations)
        work *= _IMAGE_REUSE if has_images else 1
        self.device = choose_device(device, work)

        def recordings(block: GAILSignal | CloningSettings | None) -> Rollout | None:
            if block is None:
                return None
            return demonstrations(read_recordings(block.demo_path, image_order), name, spec)

        def learner(functions: Functions) -> CompiledLearner:
            """Add the functions' first weights to `state`, and compile them."""
            state.update(functions.init(weights) | state)
            return CompiledLearner(functions, self.device)

        gail = recordings(settings.reward_signals.gail)
        network, signals = settings.network_settings, self.algorithm.signals
        critic = rewards = cloning = None
        if settings.algorithm.experience == "group_rollout":
            group = group_critic_layouts(spec, network.memory_size, len(signals), hyper.batch_size)
            critic = learner(GroupCritic(spec, group, network, hyper, signals))
        if settings.reward_signals.learned:
            columns = reward_layouts(spec, settings.reward_signals, hyper.batch_size)
            rewards = learner(RewardModels(spec, columns, settings.reward_signals.learned))
        if recorded := recordings(settings.behavioral_cloning):
            columns = recording_layouts(spec, network, settings.cloning_batch_size, recorded)
            cloning = learner(Cloning.beside(self.algorithm, columns))
        normalizer = normalizer_inputs(blank_normalizer(spec, settings.normalizes))
        self.trainer = Trainer(
            name,
            spec,
            settings,
            actor=make_actor(self.algorithm, normalizer | state),
            learner=make_learner(self.algorithm, normalizer, self.device, work),
            state=state,
            rng=playing,
            auxiliary=Auxiliary(critic, rewards, gail, cloning, recorded),
        )
        self.background = BackgroundUpdates(self.trainer) if settings.threaded else None
        self._guard = BadValueGuard() if settings.drop_bad_episodes else None
        self._may_warn_of_groups = critic is None

    def answer(self, steps: Steps, seconds: dict[str, float]) -> Actions:
        """Observe, learn if an update is due, and act. The learning time is added to `seconds`."""
        trainer, guard = self.trainer, self._guard
        guard.observe(trainer, steps) if guard else trainer.observe(steps)
        started = time.perf_counter()
        (self.background or trainer).learn()
        seconds["learning"] += time.perf_counter() - started
        actions = guard.act(trainer) if guard else trainer.act()
        if guard:
            trainer.stats.add("dropped", guard.dropped, "last")
        trainer.learning &= trainer.step < self.settings.max_steps
        if trainer.ended and self._may_warn_of_groups and trainer.ended[1].group_reward.any():
            self._may_warn_of_groups = False
            _log.warning(
                f"Behavior {self.name!r} gets group rewards, and trainer_type "
                f"{self.settings.trainer_type} only adds them to each living member's own. "
                "Set trainer_type to poca, which credits members for what their group achieves."
            )
        return actions

    def fit_normalizer(self, played: list[Steps]) -> None:
        """Set the normaliser from these steps, unless it came with trained weights."""
        trainer, normalizer = self.trainer, dict(self.trainer.learned.normalizer)
        for index, key in enumerate(trainer.spec.observation_keys):
            if key in normalizer and not normalizer[key].seen:
                seen = np.concatenate([each.decisions.observations[index] for each in played])
                blank, finite = {key: normalizer[key]}, np.isfinite(seen).all(axis=1)
                clip = self.settings.clip_outliers
                normalizer |= update_normalizer(blank, {key: seen}, finite, clip)
        trainer.adopt(trainer.learned._replace(normalizer=normalizer))

    def replay(self, steps: Steps, actions: Actions) -> None:
        """Count a step that was not the policy's. Only a replay buffer keeps it to learn from."""
        trainer, guard = self.trainer, self._guard
        taught = HeuristicActions(np.ones(len(steps.decisions.agent), bool), actions)
        trainer.stores_rows = self.settings.algorithm.experience == "replay"
        guard.observe(trainer, steps) if guard else trainer.observe(steps)
        guard.act(trainer, taught=taught) if guard else trainer.act(taught=taught)
        trainer.stores_rows = True

    def export(self, weights: Arrays | None = None) -> bytes:
        """The policy file for the current weights, or for an earlier value of `Trainer.weights`."""
        state, weights = self.trainer.learned.state, weights or self.trainer.weights
        model: bytes = policy_model(self.name, self.algorithm, state, weights).SerializeToString()
        graph = OnnxGraph(model)
        graph(graph.blank_inputs())  # as Unity first runs it
        return model

    def check_exports(self) -> None:
        """Export once before training, so that it cannot fail after a night of it."""
        self.export()
        if self.trainer.spec.actions.parts and (lacks := runner_lacks(self.algorithm)):
            _log.warning(
                f"Behavior {self.name!r} needs {' and '.join(lacks)}, which the Godot plugin's "
                "ONNX runner lacks, so this run leaves no model for it in godot/. Playsmith can "
                "still play it. To use that runner, train with vector observations and no memory."
            )

    def write_godot_model(self, model: Path, weights: Arrays | None = None) -> None:
        """For a Godot game, write the plugin's form of a policy file, in `godot/` beside it."""
        if self.trainer.spec.actions.parts and not runner_lacks(self.algorithm):
            state, weights = self.trainer.learned.state, weights or self.trainer.weights
            data = godot_model(self.algorithm, state, weights).SerializeToString()
            write_atomically(model.parent / "godot" / model.name, data)

    def save(self) -> dict[str, Any]:
        experience = getattr(self.settings.hyperparameters, "save_replay_buffer", True)
        return {
            "spec": self.trainer.spec.to_json(),
            "settings": asdict(self.settings),
            "trainer": self.trainer.save(experience),
        }
