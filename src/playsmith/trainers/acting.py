"""Runs an acting graph for agents that come and go, keeping each one's memory."""

import numpy as np

from playsmith.experience.columns import draw_noise, policy_noise
from playsmith.experience.episodes import Episodes, Places
from playsmith.spec import Array, Arrays, BehaviorSpec
from playsmith.trainers.protocols import Graph


class Acting:
    def __init__(
        self, spec: BehaviorSpec, graph: Graph, memory_size: int, rng: np.random.Generator
    ) -> None:
        self.episodes = Episodes(memory_size)
        self.graph = graph
        self.rng = rng
        self._keys = spec.observation_keys
        self._noise = {n: column for n, column in policy_noise(spec).items() if n in graph.inputs}

    def inputs(self, observations: tuple[Array, ...], mask: Array, places: Places) -> Arrays:
        inputs = dict(zip(self._keys, observations, strict=True))
        return inputs | {"action_masks": mask.astype(np.float32), "memory": places.memory}

    def decide(self, weights: Arrays, inputs: Arrays, places: Places, exploration: float) -> Arrays:
        feed = weights | inputs | draw_noise(self.rng, self._noise, len(places.slot))
        feed["exploration"] = np.array(exploration, np.float32)
        outputs = self.graph(feed)
        if "next_memory" in outputs:
            self.episodes.remember(places, outputs["next_memory"])
        return outputs
