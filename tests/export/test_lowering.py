"""Every lowering rule against JAX, on random shapes and values, at both opsets."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.extend.core import subjaxprs

from playsmith import PlaysmithError
from playsmith.export.lowering import BATCH, lower
from playsmith.export.noise import normal_like, uniform_like
from playsmith.export.rules import BROADCASTING, FULL_SIZE
from playsmith.runtime.graph import OnnxGraph


def whole(x):
    return (2 * x).astype(jnp.int32)


def first(x):
    return lax.slice_in_dim(x, 0, 1, axis=1)


def images(x, y):
    return x[:, None, :, None] * y[:, None, None, :]


KERNEL = np.arange(12, dtype=np.float32).reshape(2, 1, 3, 2) - 5


def recurrence(x, y, reverse=False):
    def step(carry, column):
        carry = jnp.tanh(carry * first(y).squeeze(1) + column)
        return carry, (carry * 2, column)

    last, (doubled, _) = lax.scan(step, jnp.zeros_like(first(x).squeeze(1)), x.T, reverse=reverse)
    return doubled.T + last[:, None]


# Each takes two arrays of one shape, [batch, n], with n at least 2.
CASES = {
    "arithmetic": lambda x, y: -(x + y) * (x - y) / (jnp.abs(y) + 1),
    "functions": lambda x, y: jnp.log(jnp.exp(x) + 1) + jnp.tanh(y) * jax.nn.sigmoid(x),
    "powers": lambda x, y: jnp.sqrt(jnp.square(x)) + x**3 + (y**2 + 1) ** -2 + x**0 + 0.9**y,
    "comparisons": lambda x, y: jnp.concatenate([x < y, x <= y, x > y, x >= y, x == y, x != y], 1),
    "integer comparisons": lambda x, y: (whole(x) == whole(y)) | (whole(x) >= 1) & ~(whole(y) < 0),
    "extremes": lambda x, y: jnp.maximum(x, y) + jnp.minimum(x, 0.25) + jnp.maximum(0.0, first(y)),
    "integer extremes": lambda x, y: jnp.maximum(whole(x), 1) - jnp.minimum(whole(x), whole(y)),
    "clamp": lambda x, y: lax.clamp(-0.5, x, 1.0) + lax.clamp(y - 1, x, y + 1),
    "select": lambda x, y: jnp.where(x > 0, y, 3.0) + jnp.where(first(y) > 0, 1.0, x),
    "select flags": lambda x, y: jnp.where(x > 0, y > 0, x < y),
    "convert": lambda x, y: (x > y).astype(jnp.float32) + whole(x) + y.astype(bool),
    "unchanged": lambda x, y: lax.stop_gradient(x) + jnp.copy(y),
    "broadcast": lambda x, y: jnp.broadcast_to(first(x)[:, None], (x.shape[0], 3, x.shape[1])),
    "broadcast to the batch": lambda x, y: jnp.concatenate(
        [jnp.ones_like(x), x.sum(0)[None] + 0 * y], 1
    ),
    "sum of a broadcast": lambda x, y: (
        jnp.broadcast_to(first(x), x.shape).sum() + jnp.ones_like(y).sum(0)
    ),
    "iota": lambda x, y: x + lax.broadcasted_iota(jnp.float32, x.shape, 1),
    "reshape": lambda x, y: x.reshape(-1, 1).squeeze(1) + y.T.reshape(-1),
    "split": lambda x, y: jnp.concatenate(jnp.split(x, [1], axis=1)[::-1], axis=1),
    "pad": lambda x, y: lax.pad(x, 7.0, [(0, 0, 0), (1, 2, 0)]),
    "reductions": lambda x, y: x.sum(1) + y.max(1) - x.min(1) + x.max() + first(y).sum(1),
    "argmax": lambda x, y: x.argmax(1) + y.argmax(0).sum(),
    "products": lambda x, y: x @ (y.T @ x) + jnp.einsum("bi,bi->b", x, y)[:, None],
    "batched product": lambda x, y: jnp.einsum("bij,bkj->bik", x[:, :, None], y[:, :, None]),
    "nothing": lambda x, y: (
        jnp.concatenate([x[:, :0], y], 1) + x[:, :0].sum() + x[:, :0] @ y[:, :0].T @ y
    ),
    "softmax": lambda x, y: jax.nn.log_softmax(x) + jax.nn.relu(y),
    "convolution and pooling": lambda x, y: lax.reduce_window(
        lax.conv_general_dilated(images(x, y), KERNEL, (2, 1), [(3, 2), (1, 2)]),
        -np.inf,
        lax.max,
        (1, 1, 2, 2),
        (1, 1, 1, 2),
        "VALID",
    ),
    "scan": recurrence,
    "scan backwards": lambda x, y: recurrence(x, y, reverse=True),
    "gradient": jax.grad(
        lambda x, y: (
            (jax.nn.swish(lax.slice_in_dim(x, 1, None, axis=1)) * first(y)).sum() + (x * x).sum()
        )
    ),
    "gradient of a scan": jax.grad(lambda x, y: (recurrence(x, y) ** 2).sum()),
}


@pytest.mark.parametrize("opset", [9, 15])
@pytest.mark.parametrize("case", CASES)
def test_lowered_function_agrees_with_jax(case, opset):
    function, rng = CASES[case], np.random.default_rng([opset, *case.encode()])
    for dynamic in True, False:
        rows, width = rng.integers(1, 6), int(rng.integers(2, 6))
        shape = jax.ShapeDtypeStruct((BATCH if dynamic else int(rows), width), np.float32)
        model = lower(
            lambda a: {"z": function(a["x"], a["y"])}, {"x": shape, "y": shape}, opset=opset
        )
        graph = OnnxGraph(model.SerializeToString())
        for batch in [1, 7] if dynamic else [rows]:
            # Halves, so that ties, zeros and exact bounds all occur.
            x, y = (rng.integers(-4, 5, (2, batch, width)) / 2).astype(np.float32)
            expected, actual = jax.jit(function)(x, y), graph({"x": x, "y": y})["z"]
            assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
            np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)


def test_the_cases_cover_every_rule():
    def primitives(jaxpr):
        yield from (equation.primitive.name for equation in jaxpr.eqns)
        for inner in subjaxprs(jaxpr):
            yield from primitives(inner)

    x = np.ones((2, 3), np.float32)
    used = {
        name for case in CASES.values() for name in primitives(jax.make_jaxpr(case)(x, x).jaxpr)
    }
    too_new = {name for name in ["one_minus_square"] if not hasattr(lax, name)}
    assert {*BROADCASTING, *FULL_SIZE} - used == {"noise_like", *too_new}


def test_noise_is_drawn_afresh_for_every_element_and_use():
    def draw(arrays):
        x = arrays["x"]
        return {"a": normal_like(x), "b": normal_like(x + 1), "u": uniform_like(x)}

    model = lower(draw, {"x": jax.ShapeDtypeStruct((BATCH, 2), np.float32)}, opset=9)
    noise = OnnxGraph(model.SerializeToString(), seed=0)({"x": np.zeros((5000, 2), np.float32)})
    figures = [noise["a"].mean(), noise["a"].std(), noise["u"].mean(), noise["u"].var()]
    np.testing.assert_allclose(figures, [0, 1, 1 / 2, 1 / 12], atol=0.04)
    assert abs(np.corrcoef(noise["a"].ravel(), noise["b"].ravel())[0, 1]) < 0.05


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (jnp.sort, PlaysmithError, "'sort'.*pip install"),  # as if from a later JAX
        (lambda x: lax.slice(x, [0], [4], [2]), NotImplementedError, "stride"),
    ],
)
def test_what_cannot_be_lowered_is_named(function, error, message):
    with pytest.raises(error, match=message):
        lower(lambda a: {"y": function(a["x"])}, {"x": np.zeros(4, np.float32)}, opset=15)
