"""A bundle's `episode` graph, and its acting graph, which obeys the control values."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import onnx

from playsmith.algorithms.base import Algorithm, Named, name_leaves
from playsmith.algorithms.fair_fight import (
    SETTLED_EVIDENCE,
    Dial,
    ease_action,
    intention_size,
    turn_dial,
)
from playsmith.algorithms.good_weights import (
    SNAPSHOTS,
    Copy,
    Episode,
    Watch,
    plays_greedily,
    watch_episode,
)
from playsmith.experience.columns import Column, policy_inputs, policy_noise
from playsmith.export.algorithm_graphs import OPSET, SCALAR, describe
from playsmith.export.lowering import BATCH, lower
from playsmith.networks.actions import GameAction
from playsmith.trainers.control import CONTROL, METRIC
from playsmith.trainers.learner import NEW, State

_EPISODE_INPUTS = "episode_reward", "episode_length", "overlap", "result", "target", "learning"
_CROWD_RATE = 0.1


class Shared(NamedTuple):
    """The control values that belong to neither the dial nor the watch."""

    crowd: Any = 0.0  # a running mean of `overlap`: about how many other agents there are
    drift: Any = 0.0  # the latest update's, so that a save has it


class ControlGraphs:
    """The graphs and the manifest's entry that hold a target win rate and keep the good weights."""

    def __init__(self, keeps_good_weights: bool, fresh: bool = False) -> None:
        watch = Watch(proven=float(not fresh)) if keeps_good_weights else None
        self._first = Dial(), watch, Shared()
        self.first_values = _named(jax.tree.map(np.float32, self._first))
        self._inputs = {CONTROL + name: SCALAR for name in self.first_values} | {"target": SCALAR}
        self.manifest = {
            "control": {name: float(value) for name, value in self.first_values.items()},
            "snapshots": SNAPSHOTS * keeps_good_weights,
        }

    def end_episode(self, inputs: Named) -> Named:
        dial, watch, shared = self._read(inputs)
        crowd = shared.crowd + _CROWD_RATE * (inputs["overlap"] - shared.crowd)
        drift = jnp.where(inputs[METRIC + "drift"] > 0, inputs[METRIC + "drift"], shared.drift)
        dial, copy = turn_dial(dial, inputs["result"], inputs["target"], crowd), Copy()
        if watch:
            episode = Episode(
                reward=inputs["episode_reward"],
                length=inputs["episode_length"],
                overlap=inputs["overlap"],
                crowd=crowd,
                learning=inputs["learning"] > 0,
                eased=jnp.greater(dial.ease, 0),
                settled=jnp.greater_equal(dial.evidence, SETTLED_EVIDENCE),
            )
            watch, copy = watch_episode(watch, episode)
        new = _named((dial, watch, Shared(crowd, drift)))
        outputs = {"copy_from": jnp.float32(copy.source), "copy_to": jnp.float32(copy.destination)}
        return outputs | {NEW + CONTROL + name: value for name, value in new.items()}

    def act(self, algorithm: Algorithm[Any, Any], inputs: Named) -> Named:
        """The algorithm's own outputs, with the action eased."""
        dial, watch, _ = self._read(inputs)
        actions, mask = algorithm.spec.actions, inputs["action_masks"]
        decisions, earlier = jnp.split(inputs["history"], [1], axis=1)
        exploration = inputs["exploration"]
        if watch:
            exploration = jnp.where(plays_greedily(watch, decisions), 0.0, exploration)
        outputs = algorithm.act(inputs, {**inputs, "exploration": exploration})
        action, intention, overruled = ease_action(
            actions,
            GameAction(outputs.get("continuous", mask[:, :0]), outputs["discrete"]),
            algorithm.scores(inputs, inputs),
            mask,
            earlier,
            jnp.minimum(decisions, 1.0),
            jnp.where(inputs["target"] < 0, 0.0, dial.ease),
            inputs["ease_noise"],
        )
        history = jnp.concatenate([decisions + 1, intention], axis=1)
        return outputs | action._asdict() | {"next_history": history, "overruled": overruled}

    def episode_graph(self) -> onnx.ModelProto:
        inputs = dict.fromkeys((*_EPISODE_INPUTS, METRIC + "drift"), SCALAR) | self._inputs
        return lower(self.end_episode, inputs, opset=OPSET)

    def acting_graph(self, algorithm: Algorithm[Any, Any], weights: State) -> onnx.ModelProto:
        spec = algorithm.spec
        layout = policy_inputs(spec, algorithm.layouts.memory_size) | policy_noise(spec)
        layout |= {
            "ease_noise": Column((2,)),
            "history": Column((1 + intention_size(spec.actions),)),
        }
        inputs = {**describe(layout, BATCH), "exploration": SCALAR, **self._inputs, **weights}
        return lower(lambda arrays: self.act(algorithm, arrays), inputs, opset=OPSET)

    def _read(self, inputs: Named) -> tuple[Dial, Watch | None, Shared]:
        values = [inputs[CONTROL + name] for name in self.first_values]
        structure = jax.tree.structure(self._first)
        parts: tuple[Dial, Watch | None, Shared] = jax.tree.unflatten(structure, values)
        return parts


def _named(parts: tuple[Any, ...]) -> dict[str, Any]:
    return {name: value for part in parts for name, value in name_leaves(part).items()}
