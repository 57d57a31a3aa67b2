"""Image encoders, with the sizes of ML-Agents' `vis_encode_type`."""

import math
from functools import reduce
from itertools import product
from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from playsmith.networks.layers import Dense, constant

# Filters, kernel and stride of each layer.
_STACKS = {
    "simple": ((16, 8, 4), (32, 4, 2)),
    "nature_cnn": ((32, 8, 4), (64, 4, 2), (64, 3, 1)),
    "match3": ((35, 3, 1), (144, 3, 1)),
    "fully_connected": (),
}
_RESNET_FILTERS = 16, 32, 32
SMALLEST_SIDE = {"nature_cnn": 36, "simple": 20, "resnet": 15, "match3": 5, "fully_connected": 1}


class Conv(eqx.Module):
    weight: Float[Array, "filters channels kernel kernel"]
    bias: Float[Array, " filters"]
    stride: int = eqx.field(static=True)
    padding: int = eqx.field(static=True)

    @classmethod
    def create(
        cls,
        rng: np.random.Generator,
        channels: int,
        filters: int,
        kernel: int,
        stride: int = 1,
        padding: int = 0,
    ) -> Self:
        spread = 1 / math.sqrt(channels * kernel**2)
        weight = rng.normal(0, spread, (filters, channels, kernel, kernel))
        return cls(constant(weight), constant(np.zeros(filters)), stride, padding)

    def __call__(self, x: Array, acting: bool) -> Array:
        """While `acting`, images are channels first and this is a runtime's own convolution.

        Otherwise they are channels last and it is one matrix product, which XLA runs several
        times faster inside a loop on a CPU, and whose gradient lowers to plain operators.
        """
        edge, stride = (self.padding, self.padding), self.stride
        if acting:
            convolved = jax.lax.conv_general_dilated(x, self.weight, (stride, stride), (edge, edge))
            return convolved + self.bias[None, :, None, None]
        x = jnp.pad(x, ((0, 0), edge, edge, (0, 0))) if self.padding else x
        filters, channels, kernel, _ = self.weight.shape
        reach, high, wide = kernel // stride, x.shape[1] // stride, x.shape[2] // stride
        # Each stride x stride block becomes one pixel, which leaves a convolution of stride 1.
        blocks = x[:, : high * stride, : wide * stride]
        blocks = blocks.reshape(-1, high, stride, wide, stride, channels).swapaxes(2, 3)
        depth, shifts = stride * stride * channels, list(product(range(reach), repeat=2))
        weight = self.weight.reshape(filters, channels, reach, stride, reach, stride)

        def shifted(x: Array, i: int, j: int) -> Array:
            return x[:, i : i + high - reach + 1, j : j + wide - reach + 1]

        # Either the inputs or the outputs are held once for each shift, so take the narrower.
        if depth < filters:
            blocks = blocks.reshape(-1, high, wide, depth)
            patches = jnp.concatenate([shifted(blocks, *each) for each in shifts], axis=3)
            total = patches @ weight.transpose(2, 4, 3, 5, 1, 0).reshape(-1, filters)
        else:
            terms = blocks.reshape(-1, depth) @ weight.transpose(3, 5, 1, 2, 4, 0).reshape(
                depth, -1
            )
            parts = jnp.split(terms.reshape(-1, high, wide, terms.shape[1]), len(shifts), axis=3)
            total = reduce(jnp.add, (shifted(x, *s) for x, s in zip(parts, shifts, strict=True)))
        return jnp.add(total, self.bias[None, None, None])


class Stage(eqx.Module):
    """One stage of the residual network of Espeholt et al. 2018, arXiv:1802.01561, figure 3."""

    entry: Conv
    blocks: tuple[tuple[Conv, Conv], ...]

    @classmethod
    def create(cls, rng: np.random.Generator, channels: int, filters: int) -> Self:
        def conv(inputs: int = filters) -> Conv:
            return Conv.create(rng, inputs, filters, 3, padding=1)

        return cls(conv(channels), ((conv(), conv()), (conv(), conv())))

    def __call__(self, x: Array, acting: bool) -> Array:
        window, stride = ((1, 1, n, n) if acting else (1, n, n, 1) for n in (3, 2))
        x = jax.lax.reduce_window(
            self.entry(x, acting), -np.inf, jax.lax.max, window, stride, "VALID"
        )
        for first, second in self.blocks:
            x += second(jax.nn.swish(first(jax.nn.swish(x), acting)), acting)
        return jnp.asarray(x)


class ImageEncoder(eqx.Module):
    stages: tuple[Conv | Stage, ...]
    dense: Dense

    @classmethod
    def create(
        cls, rng: np.random.Generator, shape: tuple[int, ...], kind: str, units: int
    ) -> Self:
        channels, *sides = shape
        stages: list[Conv | Stage] = []
        resnet = kind == "resnet"
        for filters, kernel, stride in (
            [(n, 3, 2) for n in _RESNET_FILTERS] if resnet else _STACKS[kind]
        ):
            stages.append(
                Stage.create(rng, channels, filters)
                if resnet
                else Conv.create(rng, channels, filters, kernel, stride)
            )
            channels, sides = filters, [(side - kernel) // stride + 1 for side in sides]
        return cls(tuple(stages), Dense.normal(rng, channels * math.prod(sides), units, gain=1.41))

    def __call__(
        self, x: Float[Array, "row channel y x"], acting: bool
    ) -> Float[Array, "row units"]:
        x = x if acting else x.transpose(0, 2, 3, 1)
        for stage in self.stages:
            x = stage(x, acting)
            x = _leaky(x) if isinstance(stage, Conv) else x
        x = jax.nn.swish(x) if self.stages and isinstance(self.stages[-1], Stage) else x
        x = x if acting else x.transpose(0, 3, 1, 2)
        return _leaky(self.dense(x.reshape(-1, math.prod(x.shape[1:]))))


def _leaky(x: Array) -> Array:
    return jnp.where(x > 0, x, 0.01 * x)
