"""An acting graph whose arrays stay bound to ONNX Runtime from one call to the next."""

from collections.abc import Mapping

import numpy as np

from playsmith.runtime.graph import OnnxGraph
from playsmith.spec import Array, Arrays


class BoundGraph:
    """Gives what an `OnnxGraph` gives. For a small network, in half the time.

    The inputs with a batch axis, and the scalars, are copied into arrays of its own. The others are
    weights: each is read where it lies, and is bound again when another array takes its place.
    Every output must have the batch axis first.
    """

    def __init__(self, model: bytes) -> None:
        graph = OnnxGraph(model)
        self.inputs = graph.inputs
        self._session, self._binding = graph.session, graph.session.io_binding()
        shapes = {each.name: each.shape for each in self._session.get_inputs()}
        blank = graph.blank_inputs()
        self._scalars = {name: blank[name] for name, shape in shapes.items() if not shape}
        self._rows = {n: blank[n] for n, x in shapes.items() if x and isinstance(x[0], str)}
        self._weights = {n: blank[n] for n in shapes.keys() - self._scalars - self._rows.keys()}
        self._results, self._count = graph(blank), -1
        for name, array in (self._scalars | self._weights).items():
            self._binding.bind_cpu_input(name, array)

    def __call__(self, arrays: Mapping[str, Array]) -> Arrays:
        """Arrays that the graph does not take are ignored. Images may be bytes."""
        for name, bound in self._weights.items():
            if arrays[name] is not bound:
                self._weights[name] = np.ascontiguousarray(arrays[name])
                self._binding.bind_cpu_input(name, self._weights[name])
        for name, bound in self._scalars.items():
            bound[...] = arrays[name]
        if (count := len(arrays[next(iter(self._rows))])) != self._count:
            self._resize(count)
        for name, bound in self._rows.items():
            if bound.ndim == 4 and arrays[name].dtype == np.uint8:
                np.multiply(arrays[name], np.float32(1 / 255), out=bound)
            else:
                bound[...] = arrays[name]
        self._session.run_with_iobinding(self._binding)
        return {name: array.copy() for name, array in self._results.items()}

    def _resize(self, count: int) -> None:
        self._count = count
        self._rows, self._results = (
            {name: np.empty((count, *old.shape[1:]), old.dtype) for name, old in arrays.items()}
            for arrays in (self._rows, self._results)
        )
        for name, array in self._rows.items():
            self._binding.bind_cpu_input(name, array)
        for name, array in self._results.items():
            self._binding.bind_output(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
