"""Operations on views, and the builder that folds constants and never does the same work twice."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from playsmith.export.program.kernels import ELEMENTWISE
from playsmith.export.program.views import Buffer, Place, Shape, View, replaced, row_major

_NEUTRAL = {"add": 0, "sub": 0, "mul": 1, "div": 1}
"""The second operand that leaves the first as it is."""
_COMMUTATIVE = {"add", "mul"}


class Operation(NamedTuple):
    """A kernel applied over a nest of loops. Every view has the loops' shape.

    A reduction's output has a stride of 0 along the axes that it reduces, and so has its first
    input, which holds the values to start from. A matrix product's last axes are its rows, its
    columns and the terms of its sums.
    """

    kernel: str
    out: View
    inputs: tuple[View, ...]


class Builder:
    """A list of operations in the order that they run, with a method to add each kind."""

    def __init__(self) -> None:
        self.operations: list[Operation] = []
        self._known: dict[Any, View] = {}
        self._products: dict[View, tuple[View, View]] = {}

    def constant(self, values: Any) -> View:
        """Stored only once along each axis that it does not vary along."""
        array = np.asarray(values)
        shape = array.shape
        # Whole numbers stay exact, since they may be sizes.
        array = array.astype(np.int64 if array.dtype.kind in "iu" else np.float32)
        for axis in range(array.ndim if array.size > 1 else 0):
            first = array.take([0], axis)
            array = first if (array == first).all() else array
        key = (array.dtype.kind, array.tobytes())
        if key not in self._known:
            self._known[key] = View(Buffer(array.size, data=array.ravel()), 0, (), ())
        return View(self._known[key].buffer, 0, shape, row_major(array.shape))

    def elementwise(self, kernel: str, *inputs: View) -> View:
        shape = inputs[0].shape
        if any(view.shape != shape for view in inputs):
            shape = np.broadcast_shapes(*(view.shape for view in inputs))
            inputs = tuple(view.broadcast(shape) for view in inputs)
        if kernel in _NEUTRAL and inputs[1].is_always(_NEUTRAL[kernel]):
            return inputs[0]
        if kernel in _COMMUTATIVE and inputs[0].is_always(_NEUTRAL[kernel]):
            return inputs[1]
        if kernel == "where" and inputs[0].is_constant and not any(inputs[0].strides):
            return inputs[2] if inputs[0].is_always(0) else inputs[1]
        # Along an axis where every input is broadcast, so is the result.
        varies = map(any, zip(*(view.strides for view in inputs), strict=True))
        least = tuple(
            size if each else min(size, 1) for size, each in zip(shape, varies, strict=True)
        )
        inputs = tuple(view.broadcast(least) for view in inputs)
        fold = ELEMENTWISE[kernel].fold
        if fold and all(view.is_constant for view in inputs):
            arrays = (view.array().astype(np.float32) for view in inputs)
            return self.constant(fold(*arrays)).broadcast(shape)
        return self._once(kernel, least, inputs).broadcast(shape)

    def copy(self, view: View, place: Place | None = None) -> View:
        """In a buffer of its own."""
        out = View.of_new_buffer(view.shape, place)
        self._add("copy", out, (view,))
        return out

    def contiguous(self, view: View) -> View:
        if view.strides == row_major(view.shape):
            return view
        return self._once("copy", view.shape, (view,))

    def reshape(self, view: View, shape: Shape) -> View:
        return view.reshape(shape) or self.reshape(self.contiguous(view), shape)

    def concat(self, parts: Sequence[View], axis: int) -> View:
        if all(part.is_constant for part in parts):
            return self.constant(np.concatenate([part.array() for part in parts], axis))
        length = sum(part.shape[axis] for part in parts)
        out, start = View.of_new_buffer(replaced(parts[0].shape, axis, length)), 0
        for part in parts:
            self._add("copy", out.slice(axis, start, part.shape[axis]), (part,))
            start += part.shape[axis]
        return out

    def pad(self, view: View, axis: int, before: int, after: int, fill: float) -> View:
        if not before and not after:
            return view
        head, tail = (
            self.constant(fill).broadcast(replaced(view.shape, axis, size))
            for size in (before, after)
        )
        return self.concat([head, view, tail], axis)

    def sum(self, view: View, axes: Sequence[int]) -> View:
        return self._reduce("dot", axes, 0.0, view, self.constant(1.0).broadcast(view.shape))

    def largest(self, view: View, axes: Sequence[int]) -> View:
        return self._reduce("largest", axes, -np.inf, view)

    def matmul(self, a: View, b: View) -> View:
        """`[batch..., m, k] @ [batch..., k, n]`."""
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        a, b = a.broadcast(batch + a.shape[-2:]), b.broadcast(batch + b.shape[-2:])
        (m, k), n, rank = a.shape[-2:], b.shape[-1], len(a.shape)
        if k == 1:
            return self.elementwise("mul", a, b)
        left, right = a.insert(rank - 1, n), b.swap_last_axes().insert(rank - 2, m)
        out = self._reduce("matmul", [rank], 0.0, left, right)
        self._products[out] = a, b
        return out

    def transpose(self, view: View, order: Sequence[int]) -> View:
        """A product is worked out the other way round, so that its readers find it in order."""
        turned = view.transpose(order)
        if view in self._products and len(order) > 1 and turned == view.swap_last_axes():
            a, b = self._products[view]
            return self.matmul(b.swap_last_axes(), a.swap_last_axes())
        return turned

    def _reduce(self, kernel: str, axes: Sequence[int], start: float, *terms: View) -> View:
        loops = terms[0].shape
        shape = tuple(size for axis, size in enumerate(loops) if axis not in axes)
        if not terms[0].size:
            return self.constant(start).broadcast(shape)
        key = (kernel, *axes, *terms)
        if key not in self._known:
            out = self._known[key] = View.of_new_buffer(shape)
            for axis in sorted(axes):
                out = out.insert(axis, loops[axis])
            self._add(kernel, out, (self.constant(start).broadcast(loops), *terms))
        return self._known[key]

    def _once(self, kernel: str, shape: Shape, inputs: tuple[View, ...]) -> View:
        key = (kernel, frozenset(inputs) if kernel in _COMMUTATIVE else inputs)
        if key not in self._known:
            self._known[key] = View.of_new_buffer(shape)
            self._add(kernel, self._known[key], inputs)
        return self._known[key]

    def _add(self, kernel: str, out: View, inputs: tuple[View, ...]) -> None:
        if out.size:
            self.operations.append(Operation(kernel, out, inputs))
