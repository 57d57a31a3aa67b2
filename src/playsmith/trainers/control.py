"""The host's side of a bundle's `episode` graph, which eases play and keeps the good weights.

The graph has all the maths. The host keeps its control values, and copies the snapshots it names.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from playsmith.experience.columns import Layout, draw_noise
from playsmith.experience.episodes import Endings, Positions
from playsmith.spec import Array, Arrays
from playsmith.steps import Terminals
from playsmith.trainers.learner import NEW, Graph, Learned

CONTROL, METRIC = "control.", "metric."
"""What a graph puts before the name of a control value, and of an update's metric."""
NO_TARGET = -1.0
PROVEN = "proven"
"""The one control value that belongs to the weights, and so ships with them."""
_LARGEST = float(np.finfo(np.float32).max)


class ControlPlan(NamedTuple):
    """What a bundle ships for its control."""

    graph: Graph
    first_values: Mapping[str, float]
    snapshots: int
    history: int  # the width of what acting carries for each agent
    noise: Layout  # that acting takes beside the policy's own


class Control:
    """One learner's control values and snapshots. Snapshot 0 is the learner's own weights."""

    def __init__(self, plan: ControlPlan, shipped: Learned, shipped_step: int) -> None:
        self.target: float | None = None
        """The share of episodes that the agents are to win."""
        self.values = _scalars({CONTROL + name: x for name, x in plan.first_values.items()})
        self.snapshots = dict.fromkeys(range(1, plan.snapshots + 1), shipped)
        self._plan, self._shipped_step = plan, shipped_step
        self._results: dict[int, float] = {}  # by agent
        self._endings = 0
        self._endings_before = np.zeros(0, np.int64)  # by slot: when its episode began
        self._history = np.zeros((0, plan.history), np.float32)  # by slot

    def __getitem__(self, name: str) -> float:
        """A control value, or 0 if the bundle has none of that name."""
        return float(self.values.get(CONTROL + name, 0.0))

    def snapshot(self, name: str, learned: Learned) -> Learned:
        """The snapshot whose number is the control value `name`."""
        return self.snapshots.get(int(self[name]), learned)

    def report(self, agent: int, result: float) -> None:
        self._results[agent] = result

    def forget_reports(self, agents: Array | None = None) -> None:
        for agent in list(self._results) if agents is None else agents.tolist():
            self._results.pop(agent, None)

    def acting_inputs(self, positions: Positions, rng: np.random.Generator) -> Arrays:
        slots = positions.slot
        if (extra := slots.max() + 1 - len(self._history)) > 0:
            self._history = np.pad(self._history, ((0, extra), (0, 0)))
            self._endings_before = np.pad(self._endings_before, (0, extra))
        if len(begun := slots[positions.step == 0]):
            self._history[begun], self._endings_before[begun] = 0.0, self._endings
        rows = draw_noise(rng, self._plan.noise, len(slots)) | {"history": self._history[slots]}
        return self.values | self._target() | rows

    def remember(self, positions: Positions, outputs: Arrays) -> None:
        if "next_history" in outputs:
            self._history[positions.slot] = outputs["next_history"]

    def end_episodes(
        self,
        terminals: Terminals,
        endings: Endings,
        learned: Learned,
        step: int,
        learning: bool,
        metrics: Mapping[str, float],
    ) -> Learned:
        """Run the graph for each ending, and give the weights that the learner goes on from."""
        graph, positions = self._plan.graph, endings.positions
        shared = {"learning": learning, "player_steps": step - self._shipped_step}
        shared |= {name: 0 for name in graph.inputs if name.startswith(METRIC)}
        feed = _scalars(shared | {METRIC + name: x for name, x in metrics.items()}) | self._target()
        copies = {0: learned} | self.snapshots
        for row, agent in enumerate(terminals.agent.tolist()):
            won = terminals.reward[row] + terminals.group_reward[row] > 0
            episode = {
                "episode_reward": endings.total_reward[row] + endings.group_reward[row],
                "episode_length": positions.step[row],
                "overlap": self._endings - self._endings_before[positions.slot[row]],
                "result": self._results.pop(agent, won),
            }
            outputs = graph(feed | self.values | _scalars(episode))
            self._endings += 1
            self.values = {name: outputs[NEW + name] for name in self.values}
            copies[int(outputs["copy_to"])] = copies[int(outputs["copy_from"])]
        learned, self.snapshots = copies.pop(0), copies
        return learned

    def save(self) -> dict[str, Any]:
        return {
            "control": {name.removeprefix(CONTROL): x for name, x in self.values.items()},
            "snapshots": {str(number): each.save() for number, each in self.snapshots.items()},
        }

    def load(self, saved: dict[str, Any], learned: Learned) -> None:
        """A value that the save lacks stays as shipped, and such a snapshot becomes `learned`."""
        values = _scalars({CONTROL + name: x for name, x in saved.get("control", {}).items()})
        self.values = {name: values.get(name, first) for name, first in self.values.items()}
        for number in self.snapshots:
            kept = saved.get("snapshots", {}).get(str(number))
            self.snapshots[number] = learned.replaced_by(kept) if kept else learned

    def _target(self) -> Arrays:
        return {"target": np.array(NO_TARGET if self.target is None else self.target, np.float32)}


def _scalars(numbers: Mapping[str, Any]) -> Arrays:
    return {
        name: np.array(min(max(float(number), -_LARGEST), _LARGEST), np.float32)
        for name, number in numbers.items()
    }
