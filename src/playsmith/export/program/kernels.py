"""The kernels of sdk/c/src/kernels.h, as the compiler knows them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Elementwise(NamedTuple):
    cost: float  # nanoseconds for each element, with AVX2
    fold: Callable[..., np.ndarray] | None = None  # the same in NumPy, for constants


ELEMENTWISE = {
    "copy": Elementwise(0.12, np.copy),
    "abs": Elementwise(0.12, np.abs),
    "truncate": Elementwise(0.2, np.trunc),
    "sqrt": Elementwise(0.25, np.sqrt),
    "exp": Elementwise(0.3, np.exp),
    "log": Elementwise(0.5, np.log),
    "tanh": Elementwise(0.4, np.tanh),
    "sigmoid": Elementwise(0.35, lambda x: 1 / (1 + np.exp(-x))),
    "add": Elementwise(0.16, np.add),
    "sub": Elementwise(0.16, np.subtract),
    "mul": Elementwise(0.16, np.multiply),
    "div": Elementwise(0.18, np.divide),
    "pow": Elementwise(1.6, np.power),
    "max": Elementwise(0.16, np.maximum),
    "min": Elementwise(0.16, np.minimum),
    "less": Elementwise(0.16, np.less),
    "at_most": Elementwise(0.16, np.less_equal),
    "equal": Elementwise(0.16, np.equal),
    "where": Elementwise(0.2, np.where),
    "mul_add": Elementwise(0.2),
    "lerp": Elementwise(0.2),
    "swish": Elementwise(0.35),
    "swish_gradient": Elementwise(0.4),
    "first_moment": Elementwise(0.25),
    "second_moment": Elementwise(0.25),
    "adam": Elementwise(0.6),
}

NUMBERS = {name: number for number, name in enumerate(["matmul", "dot", "largest", *ELEMENTWISE])}
"""What a program calls each kernel."""
