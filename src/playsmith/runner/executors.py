"""Chooses what runs a behavior's acting and its updates.

The choice follows from the networks and from what is installed, and never from a timing, so that
a seed reproduces a run.
"""

from typing import Any

from playsmith.algorithms.base import Algorithm, Trainable
from playsmith.algorithms.compiled import CompiledLearner
from playsmith.export.algorithm_graphs import acting_graph
from playsmith.runner.bound_graph import BoundGraph
from playsmith.runner.devices import WORTH_SPREADING, one_thread
from playsmith.runner.frozen_graph import FrozenGraph
from playsmith.runner.native_graphs import NativeActor, NativeLearner
from playsmith.runner.native_program import executor
from playsmith.runner.side_by_side import SideBySide
from playsmith.settings.hyperparameters import RolloutSettings
from playsmith.spec import Arrays
from playsmith.trainers.learner import Graph, Learner, State

_WORTH_HALVING = 4 * WORTH_SPREADING  # beyond it, XLA's own threads share out each product better
_MOST_ACTOR_WEIGHTS = 2**21  # a native actor keeps several copies of them
_LONGEST_UNROLLED = 128  # steps of a memory. Compiling a program takes time for each one


def make_actor(algorithm: Algorithm[Any, Any], weights: State) -> Graph:
    """Never XLA, which answers later and compiles again for each new number of agents."""
    model = acting_graph(algorithm, weights)
    size = sum(weights[each.name].size for each in model.graph.input if each.name in weights)
    if _sees_only_vectors(algorithm) and size <= _MOST_ACTOR_WEIGHTS and executor():
        return NativeActor(model, weights)
    has_images = any(sensor.rank == 3 for sensor in algorithm.spec.observations)
    if has_images and isinstance(algorithm.hyper, RolloutSettings):  # whose weights seldom change
        return FrozenGraph(model, weights)
    return BoundGraph(model.SerializeToString())


def make_learner(
    algorithm: Algorithm[Any, Any], normalizer: Arrays, device: Any, work: float
) -> Learner:
    """`work` is that of one minibatch, as `choose_device` was given it."""
    on_cpu = device.platform == "cpu"
    suits = _sees_only_vectors(algorithm) and algorithm.layouts.sequence_rows <= _LONGEST_UNROLLED

    def learner(functions: Trainable[Any, Any], device: Any, on_one_thread: bool) -> Learner:
        if on_one_thread and suits and executor():
            return NativeLearner(functions, normalizer)
        return CompiledLearner(functions, device)

    if on_cpu and work < _WORTH_HALVING and (halves := algorithm.halves()):
        return SideBySide(*(learner(x, one_thread(n), True) for n, x in enumerate(halves)))
    return learner(algorithm, device, on_cpu and work < WORTH_SPREADING)


def _sees_only_vectors(algorithm: Algorithm[Any, Any]) -> bool:
    return all(sensor.rank == 1 for sensor in algorithm.spec.observations)
