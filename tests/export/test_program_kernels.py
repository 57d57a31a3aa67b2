"""Each kernel against ONNX Runtime, on random shapes and strides, in each set of kernels."""

import numpy as np
import pytest
from onnx import TensorProto
from program_builds import KERNEL_SETS
from programs import C_KERNELS, Compiled, Sketch, kernels_of

from playsmith.export.program import calls
from playsmith.export.program.kernels import NUMBERS

SIZES = [1, 1, 2, 3, 4, 7, 8, 9, 16, 17, 24, 37]


def generator(name):
    return np.random.default_rng(list(name.encode()))


def sizes(rng, count):
    return [int(size) for size in rng.choice(SIZES, count)]


def operand(s, rng, shape, broadcast=False, draw=None):
    """An input of this shape, which at random is a slice or a transpose of what is in memory."""
    shape = [1 if broadcast and rng.random() < 0.25 else size for size in shape]
    rank = len(shape)
    order = rng.permutation(rank) if rng.random() < 0.4 else np.arange(rank)
    margin = rng.integers(3, size=rank) * (rng.random() < 0.4)
    stored = np.array(shape)[order] + margin
    x = s.input((draw or rng.standard_normal)(stored))
    x = s.Slice(x, margin, stored, np.arange(rank))
    return s.Transpose(x, perm=np.argsort(order).tolist())


def swish_gradient(s, g, x):
    chance = s.Sigmoid(x)
    return s.Add(s.Mul(g, chance), s.Mul(s.Mul(x, g), s.Mul(chance, s.Sub(1.0, chance))))


def adam(s, w, rate, m, c, v, d, e):
    return s.Sub(w, s.Mul(rate, s.Div(s.Div(m, c), s.Add(s.Sqrt(s.Div(v, d)), e))))


FORMULAS = {
    "copy": lambda s, x: s.Identity(x),
    "abs": lambda s, x: s.Abs(x),
    "truncate": lambda s, x: s.Cast(x, to=TensorProto.INT32),
    "sqrt": lambda s, x: s.Sqrt(x),
    "exp": lambda s, x: s.Exp(x),
    "log": lambda s, x: s.Log(x),
    "tanh": lambda s, x: s.Tanh(x),
    "sigmoid": lambda s, x: s.Sigmoid(x),
    "add": lambda s, x, y: s.Add(x, y),
    "sub": lambda s, x, y: s.Sub(x, y),
    "mul": lambda s, x, y: s.Mul(x, y),
    "div": lambda s, x, y: s.Div(x, y),
    "pow": lambda s, x, y: s.Pow(x, y),
    "max": lambda s, x, y: s.Max(x, y),
    "min": lambda s, x, y: s.Min(x, y),
    "less": lambda s, x, y: s.Less(x, y),
    "at_most": lambda s, x, y: s.LessOrEqual(x, y),
    "equal": lambda s, x, y: s.Equal(x, y),
    "where": lambda s, x, y, z: s.Where(s.Cast(x, to=TensorProto.BOOL), y, z),
    "mul_add": lambda s, x, y, z: s.Add(s.Mul(x, y), z),
    "lerp": lambda s, x, t, y: s.Add(x, s.Mul(t, s.Sub(y, x))),
    "swish": lambda s, x: s.Mul(x, s.Sigmoid(x)),
    "swish_gradient": swish_gradient,
    "first_moment": lambda s, a, g, b, m: s.Add(s.Mul(a, g), s.Mul(b, m)),
    "second_moment": lambda s, a, g, b, v: s.Add(s.Mul(a, s.Mul(g, g)), s.Mul(b, v)),
    "adam": adam,
}


@pytest.fixture(params=["whole", "cut"])
def run_length(request, monkeypatch):
    """Small operations are cut up too, as large ones are."""
    if request.param == "cut":
        monkeypatch.setattr(calls, "LONGEST_RUN", 20)


def test_python_c_and_these_tests_list_the_same_kernels():
    assert list(NUMBERS) == list(C_KERNELS) == ["matmul", "dot", "largest", *FORMULAS]


@pytest.mark.parametrize("kernel", FORMULAS)
def test_an_elementwise_kernel(kernel, run_length):
    rng, s, outputs = generator(kernel), Sketch(), []

    def draw(shape):
        if kernel == "adam":
            return rng.uniform(0.5, 2, shape)
        # Half of them are halves, so that ties, zeros and whole numbers all occur.
        return np.where(
            rng.random(shape) < 0.5, rng.integers(-4, 5, shape) / 2, rng.standard_normal(shape)
        )

    for trial in range(12):
        shape = sizes(rng, rng.integers(1, 4)) if trial else [2, 300]
        inputs = [operand(s, rng, shape, trial > 1, draw) for _ in range(C_KERNELS[kernel])]
        outputs.append(FORMULAS[kernel](s, *inputs))
    assert kernel in kernels_of(s.agrees(*outputs, rtol=3e-6, atol=2e-6))


def test_matrix_products(run_length):
    rng, s, outputs = generator("matmul"), Sketch(), []
    large = [(100, 64, 64), (130, 300, 35), (205, 20, 3), (3, 140, 90), (64, 100, 1), (30, 9, 80)]
    for m, k, n in [*large * 3, *(sizes(rng, 3) for _ in range(80))]:
        batch = [int(size) for size in rng.integers(1, 4, rng.integers(3) * (m < 40))]
        result = s.MatMul(operand(s, rng, [*batch, m, k]), operand(s, rng, [*batch, k, n]))
        if rng.random() < 0.3:
            result, m, n = (
                s.Transpose(result, perm=[*range(len(batch)), len(batch) + 1, len(batch)]),
                n,
                m,
            )
        if rng.random() < 0.6:
            result = s.Add(result, operand(s, rng, [*batch, m, n], broadcast=True))
        outputs.append(result)
    assert {"matmul", "dot"} <= set(kernels_of(s.agrees(*outputs, atol=3e-5)))


@pytest.mark.parametrize("kind", ["ReduceSum", "products", "ReduceMax", "ReduceMin", "ArgMax"])
def test_reductions(kind, run_length):
    rng, s, outputs = generator(kind), Sketch(), []
    for trial in range(40):
        shape = sizes(rng, rng.integers(1, 4)) if trial > 5 else [70, 45]
        axes = sorted(rng.permutation(len(shape))[: rng.integers(len(shape)) + 1].tolist())
        # Eighths, so that sums are exact in any order, and ties occur.
        x, y = (
            operand(s, rng, shape, each, lambda n: rng.integers(-9, 9, n) / 8) for each in (0, 1)
        )
        if kind == "ArgMax":
            outputs.append(s.ArgMax(x, axis=axes[0], keepdims=0))
        elif kind in ("ReduceSum", "products"):
            outputs.append(s.ReduceSum(s.Mul(x, y) if kind == "products" else x, axes, keepdims=0))
        else:
            outputs.append(getattr(s, kind)(x, axes=axes, keepdims=0))
    s.agrees(*outputs, rtol=0, atol=0)


def test_convolution_and_pooling(run_length):
    rng, s, outputs = generator("windows"), Sketch(), []
    for _ in range(15):
        kernel, strides = rng.integers(2, 5, (2, 2)).tolist()
        window = {"kernel_shape": kernel, "strides": [n - 1 for n in strides]}
        window["pads"] = rng.integers(2, size=4).tolist()
        rows, channels, filters = rng.integers(1, 10, 3)
        x = operand(s, rng, [rows, channels, *rng.integers(4, 15, 2)])
        outputs.append(s.Conv(x, operand(s, rng, [filters, channels, *kernel]), **window))
        outputs.append(s.MaxPool(x, **window))
    s.agrees(*outputs)


def test_chains_of_views_copies_and_shared_results():
    """Random graphs, in which results are reshaped, joined, read twice and overwritten."""
    for seed in range(30):
        rng, s = np.random.default_rng(seed), Sketch()
        values = [s.input(rng.standard_normal((4, 6, 2))) for _ in range(3)]
        for _ in range(25):
            x, y = (values[-int(rng.integers(1, min(6, len(values)) + 1))] for _ in range(2))
            match rng.integers(6):
                case 0:
                    turned = s.Transpose(x, perm=rng.permutation(3).tolist())
                    new = s.Reshape(s.Reshape(turned, [-1, int(rng.choice([2, 3, 8]))]), [4, 6, 2])
                case 1:
                    axis, start = int(rng.integers(3)), int(rng.integers(3))
                    joined = s.Concat(x, y, x, axis=axis)
                    new = s.Slice(joined, [start], [start + (4, 6, 2)[axis]], [axis])
                case 2:
                    new = s.Expand(s.Slice(x, [1], [2], [int(rng.integers(3))]), [4, 6, 2])
                case 3:
                    new = s.Tanh(s.Add(s.MatMul(x, s.Slice(y, [2], [4], [1])), y))
                case _:
                    new = getattr(s, rng.choice(["Add", "Sub", "Mul", "Max"]))(s.Tanh(x), y)
            values.append(new)
        s.agrees(*dict.fromkeys([values[-1], *map(str, rng.choice(values[3:], 3))]))


EXACT = {
    "Exp": (np.exp, np.linspace(-86, 88.7, 20_001)),
    "Log": (np.log, np.r_[np.geomspace(2e-38, 3e38, 10_001), np.linspace(0.5, 2, 10_001)]),
    "Sqrt": (np.sqrt, np.geomspace(2e-38, 3e38, 10_001)),
    "Tanh": (np.tanh, np.r_[np.linspace(-12, 12, 10_001), np.geomspace(1e-30, 1, 5000)]),
    "Sigmoid": (lambda x: 1 / (1 + np.exp(-x)), np.linspace(-86, 100, 20_001)),
}


@pytest.mark.parametrize("kernels", KERNEL_SETS)
@pytest.mark.parametrize("operator", EXACT)
def test_functions_are_within_three_roundings_and_keep_special_values(operator, kernels):
    exact, x = EXACT[operator]
    special = [np.nan, np.inf, -np.inf, 0.0, -0.0, -1.0, -1e9, 1e9, -3e38, 3e38, -200, 89]
    x, s = np.r_[special, x, special].astype(np.float32), Sketch()
    with np.errstate(all="ignore"):
        expected = exact(x.astype(float)).astype(np.float32)
    actual = s.run(getattr(s, operator)(s.input(x)), kernels)
    # Far below zero, the sigmoid gives up relative precision for speed.
    np.testing.assert_allclose(actual, expected, 3 * 2**-23, 2e-9 * (operator == "Sigmoid"))


@pytest.mark.parametrize("kernels", KERNEL_SETS)
@pytest.mark.parametrize(
    ("operator", "exact"), [("Max", np.maximum), ("Min", np.minimum), ("Pow", np.power)]
)
def test_pairs_of_special_values(operator, exact, kernels):
    values, s = np.float32([np.nan, np.inf, -np.inf, 0, 1, -1, 2, -2, 3, 0.5, -0.5, 1e9]), Sketch()
    with np.errstate(all="ignore"):
        expected = exact(values[:, None], values)
    actual = s.run(getattr(s, operator)(s.input(values[:, None]), s.input(values)), kernels)
    np.testing.assert_allclose(actual, expected.ravel(), rtol=1e-5)


@pytest.mark.parametrize("kernels", KERNEL_SETS)
def test_nan_flows_through_reductions_but_a_choice_stays_valid(kernels):
    x, s = np.where(np.eye(11, 10), np.nan, -np.inf), Sketch()
    name = s.input(x)
    np.testing.assert_array_equal(s.run(s.ReduceMax(name, axes=[1], keepdims=0), kernels), x.max(1))
    assert set(s.run(s.ArgMax(name, axis=1, keepdims=0), kernels)) <= set(range(10))


@pytest.mark.parametrize("kernels", KERNEL_SETS)
def test_numbers_too_large_for_an_integer_are_truncated_as_floats(kernels):
    x, s = np.float32([np.nan, np.inf, -3e38, 2**31, 2**23 + 1, 2**23 - 0.5, -0.9, -2.5]), Sketch()
    actual = s.run(s.Cast(s.input(x), to=TensorProto.INT64), kernels)
    np.testing.assert_array_equal(actual, np.trunc(x))


@pytest.mark.parametrize("kernels", KERNEL_SETS)
@pytest.mark.parametrize("kernel", ["first_moment", "second_moment"])
def test_a_moment_decays_to_zero_and_not_to_a_denormal_number(kernel, kernels):
    s = Sketch()
    moments = s.input(np.float32([1.2e-38, -1.2e-38, 1e-30]))
    output = FORMULAS[kernel](s, 0.1, s.input(np.zeros(3)), 0.9, moments)
    np.testing.assert_allclose(s.run(output, kernels), [0, 0, 9e-31], rtol=1e-6)
    assert np.float32(1.2e-38) * np.float32(0.5) > 0  # and the caller's arithmetic is as it was


def test_a_large_operation_takes_many_slices():
    rng, s = generator("slices"), Sketch()
    x, y = (s.input(rng.standard_normal((512, 512))) for _ in range(2))
    compiled = Compiled(s.model(s.MatMul(x, y)), s.feed)
    # 134 million products, and a processor core does about a million in 30 microseconds.
    assert 100 <= compiled.filled().run(compiled.program.words) <= 600
    assert len(compiled.program.words) < 1000
