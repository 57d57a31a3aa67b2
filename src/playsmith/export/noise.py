"""Noise that the ONNX runtime draws. These functions can be lowered, but JAX cannot run them.

Two calls on the same array give the same noise: ONNX Runtime merges such nodes.
"""

from jax.extend.core import Primitive
from jaxtyping import Array

_noise_like = Primitive("noise_like")
_noise_like.def_abstract_eval(lambda x, operator: x)


def normal_like(x: Array) -> Array:
    noise: Array = _noise_like.bind(x, operator="RandomNormalLike")
    return noise


def uniform_like(x: Array) -> Array:
    noise: Array = _noise_like.bind(x, operator="RandomUniformLike")
    return noise
