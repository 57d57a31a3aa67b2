"""Runs an acting graph for agents that come and go, keeping each one's memory."""

import numpy as np

from playsmith.experience.columns import draw_noise, policy_noise
from playsmith.experience.episodes import Episodes, Positions
from playsmith.spec import Array, Arrays, BehaviorSpec
from playsmith.trainers.learner import Graph


class PolicyRunner:
    """Chooses actions with given weights, and keeps each agent's episode and memory."""

    def __init__(
        self, spec: BehaviorSpec, graph: Graph, memory_size: int, rng: np.random.Generator
    ) -> None:
        self.episodes = Episodes(memory_size)
        self.graph = graph
        self.rng = rng
        self._keys = spec.observation_keys
        self._noise = {n: column for n, column in policy_noise(spec).items() if n in graph.inputs}

    def inputs(self, observations: tuple[Array, ...], mask: Array, positions: Positions) -> Arrays:
        inputs = dict(zip(self._keys, observations, strict=True))
        return inputs | {"action_masks": mask.astype(np.float32), "memory": positions.memory}

    def decide(
        self, weights: Arrays, inputs: Arrays, positions: Positions, exploration: float
    ) -> Arrays:
        feed = weights | inputs | draw_noise(self.rng, self._noise, len(positions.slot))
        feed["exploration"] = np.array(exploration, np.float32)
        outputs = self.graph(feed)
        if "next_memory" in outputs:
            self.episodes.remember(positions, outputs["next_memory"])
        return outputs
