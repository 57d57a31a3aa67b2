"""An acting graph that ONNX Runtime loads afresh, with constant weights, whenever they change."""

from collections.abc import Collection, Mapping

import onnx
from onnx import numpy_helper

from playsmith.runtime.graph import OnnxGraph
from playsmith.spec import Array, Arrays


class FrozenGraph:
    """Loading takes as long as a few steps, and convolutions then run over twice as fast."""

    def __init__(self, model: onnx.ModelProto, weights: Collection[str]) -> None:
        self.inputs = tuple(each.name for each in model.graph.input)
        self._model, self._weights = model, [name for name in self.inputs if name in weights]
        self._loaded: list[tuple[list[Array], OnnxGraph]] = []  # the learner's and an opponent's

    def __call__(self, arrays: Mapping[str, Array]) -> Arrays:
        weights = [arrays[name] for name in self._weights]
        for index, (known, _) in enumerate(self._loaded):
            if all(a is b for a, b in zip(known, weights, strict=True)):
                self._loaded.append(self._loaded.pop(index))
                break
        else:
            self._loaded = [*self._loaded[-1:], (weights, self._load(weights))]
        return self._loaded[-1][1](arrays)

    def _load(self, weights: list[Array]) -> OnnxGraph:
        model = onnx.ModelProto()
        model.CopyFrom(self._model)
        del model.graph.input[:]
        model.graph.input.extend(x for x in self._model.graph.input if x.name not in self._weights)
        model.graph.initializer.extend(map(numpy_helper.from_array, weights, self._weights))
        return OnnxGraph(model.SerializeToString())
