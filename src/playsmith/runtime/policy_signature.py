"""What a policy file takes and gives, under version 2 or 3 of Unity's contract."""

import math

import numpy as np

from playsmith.runtime.graph import OnnxGraph
from playsmith.spec import ActionSpec, Array, Arrays, BehaviorSpec, ObservationSpec

_VECTORS, _IMAGE = "vector_observation", "visual_observation_"


class PolicySignature:
    """A policy's inputs and outputs. Version 2 joins all vector sensors, and all branches."""

    def __init__(self, graph: OnnxGraph) -> None:
        """Read it from the graph. Raises LookupError or ValueError if that is no policy."""
        constants = graph(graph.blank_inputs())
        shapes = {each.name: tuple(each.shape[1:]) for each in graph.session.get_inputs()}

        def sizes(name: str) -> tuple[int, ...]:
            return tuple(int(size) for size in constants.get(name, np.zeros(0)).ravel() if size)

        (self.version,) = sizes("version_number")
        self.memory_size: int = shapes.pop("recurrent_in", (0,))[-1]
        shapes.pop("action_masks", None)
        continuous = sizes("continuous_action_output_shape")
        branches = sizes("discrete_action_output_shape")
        self._names = ["continuous_actions", "discrete_actions"]
        if not (continuous or branches):  # the earliest form has one output, of either kind
            kind = 0 if sizes("is_continuous_control") else 1
            continuous, branches = [
                sizes("action_output_shape") if kind == n else () for n in (0, 1)
            ]
            self._names[kind] = "action"
        known = (_VECTORS, _IMAGE) if self.version == 2 else ("obs_",)
        if self.version not in (2, 3) or not all(name.startswith(known) for name in shapes):
            raise ValueError("unknown version or input")
        self._outputs = graph.outputs
        self._inputs = sorted(shapes, key=lambda name: (name != _VECTORS, len(name), name))
        sensors = (ObservationSpec(name, tuple(map(int, shapes[name]))) for name in self._inputs)
        self.spec = BehaviorSpec(tuple(sensors), ActionSpec(sum(continuous), branches))

    def action_outputs(self, deterministic: bool) -> list[str]:
        """The names of the continuous and the discrete output."""
        steady = [f"deterministic_{name}" for name in self._names]
        return [
            special if deterministic and special in self._outputs else name
            for name, special in zip(self._names, steady, strict=True)
        ]

    @property
    def can_be_deterministic(self) -> bool:
        noisy = self._names[:1] if self.version == 2 else self._names
        return not set(noisy) & set(self._outputs) & set(self.action_outputs(True))

    def serves(self, game: BehaviorSpec) -> bool:
        if self.version == 3:
            return game.fits(self.spec, exactly=False)
        ours, theirs = self.spec.actions, game.actions
        return (ours.continuous, ours.choices) == (theirs.continuous, theirs.choices) and (
            _joined(self.spec) == _joined(game)
        )

    def observation_inputs(self, observations: tuple[Array, ...]) -> Arrays:
        if self.version == 3:
            return dict(zip(self._inputs, observations, strict=True))
        images = (each for each in observations if each.ndim == 4)
        inputs = {f"{_IMAGE}{index}": image for index, image in enumerate(images)}
        if vectors := [each for each in observations if each.ndim == 2]:
            inputs[_VECTORS] = np.concatenate(vectors, axis=1)
        return inputs


def _joined(spec: BehaviorSpec) -> tuple[int, list[tuple[int, ...]]]:
    shapes = spec.observation_shapes.values()
    return sum(math.prod(s) for s in shapes if len(s) == 1), [s for s in shapes if len(s) > 1]
