"""Image encoders, with the sizes of ML-Agents' `vis_encode_type`."""

import math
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
        blocks = blocks.reshape(-1, high, wide, stride * stride * channels)
        high, wide = high - reach + 1, wide - reach + 1
        shifts = [blocks[:, i : i + high, j : j + wide] for i in range(reach) for j in range(reach)]
        patches = jnp.concatenate(shifts, axis=3).reshape(-1, kernel * kernel * channels)
        weight = self.weight.reshape(filters, channels, reach, stride, reach, stride)
        product = patches @ weight.transpose(2, 4, 3, 5, 1, 0).reshape(-1, filters)
        return jnp.reshape(product + self.bias[None], (-1, high, wide, filters))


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
