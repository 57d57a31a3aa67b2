"""A trainer's actor and learner in the native runtime, which is the fastest for small networks."""

from functools import cache, cached_property, partial
from typing import Any

import onnx

from playsmith.algorithms.base import Trainable, name_leaves
from playsmith.algorithms.compiled import rows_per_call
from playsmith.export.algorithm_graphs import evaluating_graph, learning_graph
from playsmith.runner.native_program import NativeProgram
from playsmith.spec import Arrays
from playsmith.trainers.learner import State

_BATCHES = 1, 2, 4, 8, 12, 24  # the rows that an actor is compiled for. More agents take more runs


class NativeActor:
    """An acting graph for any number of agents. `weights` name the inputs that seldom change."""

    def __init__(self, model: onnx.ModelProto, weights: State) -> None:
        self.inputs = tuple(each.name for each in model.graph.input)
        shapes = {each.name: each.type.tensor_type.shape.dim for each in model.graph.input}
        batched = [name for name, shape in shapes.items() if shape and shape[0].dim_param]
        program = cache(partial(NativeProgram, model, batched=batched, held=set(weights)))
        self._counted = batched[0]
        self._program = cache(
            lambda agents: program(next((n for n in _BATCHES if n >= agents), _BATCHES[-1]))
        )

    def __call__(self, arrays: State) -> Arrays:
        return self._program(len(arrays[self._counted]))(arrays, arrays)


class NativeLearner:
    """Runs the functions on their own part of a state. The rest passes through.

    Each graph is compiled when it is first needed.
    """

    def __init__(self, functions: Trainable[Any, Any], normalizer: Arrays) -> None:
        self.rows_per_call = rows_per_call(functions.layouts)
        self._functions, self._layouts = functions, functions.layouts
        self._own = name_leaves(functions.template)
        self._weights = normalizer | self._own

    def evaluate(self, state: State, rows: Arrays, shared: Arrays) -> Arrays:
        return self._evaluating(state, rows | shared)

    def update(
        self, state: State, minibatches: Arrays, shared: Arrays
    ) -> tuple[State, dict[str, float]]:
        rows = {n: x.reshape(-1, *x.shape[2:]) for n, x in minibatches.items() if x.size}
        metrics = self._learning(state, rows | shared)
        sums = {name: sum(values.tolist()) for name, values in metrics.items()}
        return {**state, **self._learning.state()}, sums

    @cached_property
    def _evaluating(self) -> NativeProgram:
        model, layouts = evaluating_graph(self._functions, self._weights), self._layouts
        return NativeProgram(model, layouts.minibatch_rows, layouts.evaluated, self._own)

    @cached_property
    def _learning(self) -> NativeProgram:
        model, layouts = learning_graph(self._functions, self._weights), self._layouts
        return NativeProgram(model, layouts.minibatch_rows, layouts.learned_from, self._own)
