"""Noise that the ONNX runtime draws. These functions can be lowered, but JAX cannot run them.

Two calls on the same array give the same noise: ONNX Runtime merges such nodes.
"""

from functools import partial

from jax.extend.core import Primitive

_noise_like = Primitive("noise_like")
_noise_like.def_abstract_eval(lambda x, operator: x)

normal_like = partial(_noise_like.bind, operator="RandomNormalLike")
uniform_like = partial(_noise_like.bind, operator="RandomUniformLike")
