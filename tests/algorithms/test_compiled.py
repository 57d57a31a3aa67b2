"""The compiled learner: what it pads, how often it compiles, and how much it takes in one call."""

import numpy as np
import pytest

from playsmith.algorithms import compiled
from playsmith.algorithms.compiled import CompiledLearner
from playsmith.experience.columns import Column
from playsmith.experience.layouts import Layouts


class Digits:
    """Appends each minibatch's sum to a number as a digit, so that order and count both show."""

    def __init__(self, column=None, sequences=2, length=1, template=None):
        columns = {"x": column or Column(())}
        self.layouts = Layouts(0, columns, columns, columns, sequences, length)
        self.template = template or {"number": np.zeros((), "f4")}
        self.traced_rows, self.traces = [], 0

    def evaluate(self, state, inputs):
        self.traced_rows.append(len(inputs["x"]))
        return {
            "y": inputs["x"] * inputs["base"] + state["number"],
            "all": 0 * inputs["x"] + inputs["x"].sum(),
        }

    def update(self, state, inputs):
        self.traces += 1
        digit = inputs["x"].sum()
        return {"number": state["number"] * inputs["base"] + digit}, {"digit": digit}


STATE, SHARED = {"number": np.float32(7), "foreign": "kept"}, {"base": np.float32(10)}


def test_minibatches_are_taken_in_order_and_padding_takes_no_step():
    learner = CompiledLearner(digits := Digits())
    for given, number in ([1, 2, 3], 7123), ([4], 74), ([5, 4, 3, 2, 1], 754321):
        minibatches = {"x": np.float32([[digit - 1, 1] for digit in given])}
        state, sums = learner.update(STATE, minibatches, SHARED)
        assert (state, sums) == ({"number": number, "foreign": "kept"}, {"digit": sum(given)})
    assert digits.traces == 1


@pytest.mark.parametrize(
    ("length", "counts", "compiled_for"),
    [
        (1, [1, 2, 4, 3], [1, 2, 4]),  # a power of two is taken as it is
        (1, [5, 8, 11, 32, 1], [8, 32]),  # another size gets room to grow by half
        (1, [3000, 4096, 5000], [4096, 5000]),  # but no more than one call's worth
        (3, [9, 24, 27], [24, 48]),  # and always whole sequences
        (3, [3000], [4095]),
    ],
)
def test_rows_are_padded_with_zeros_to_a_size_that_only_grows(length, counts, compiled_for):
    learner = CompiledLearner(digits := Digits(length=length))
    for count in counts:
        x = np.arange(count, dtype="f4") % 7 + 1
        outputs = learner.evaluate(STATE, {"x": x}, SHARED)
        np.testing.assert_equal(outputs, {"y": 10 * x + 7, "all": np.full(count, x.sum())})
    assert digits.traced_rows == compiled_for


@pytest.mark.parametrize(
    ("column", "sequences", "rows"),
    [
        (Column((4,)), 64, 4096),
        (Column((4,)), 1024, 8 * 1024),
        (Column((2**12,)), 64, 2**10),  # 16 MiB of vectors
        (Column((2**6, 2**6)), 64, 2**10),
        (Column((4, 64, 64), np.uint8), 64, 2**7),  # 2 MiB of images
        (Column((2**23,)), 64, 1),
    ],
)
def test_a_call_takes_many_minibatches_if_they_fit_in_the_cache(column, sequences, rows):
    assert CompiledLearner(Digits(column, sequences)).rows_per_call == rows


@pytest.mark.parametrize(
    ("shape", "rows", "unpacked"),
    [
        ((256, 300), 64, True),
        ((256, 300), 65, False),
        ((255, 300), 8, False),
        ((256, 256, 256), 8, False),
    ],
)
def test_wide_weights_are_not_repacked_for_a_few_rows(monkeypatch, shape, rows, unpacked):
    asked = []
    monkeypatch.setattr(compiled, "_is_known", asked.append)
    CompiledLearner(Digits(sequences=rows, template={"weight": np.broadcast_to(0.0, shape)}))
    assert (compiled._NO_PACKING in asked) == unpacked


def test_a_wide_network_compiles_with_this_version_of_xla():
    wide = {"weight": np.zeros((256, 256), "f4")}
    digits = Digits(template=wide)
    digits.update = lambda state, inputs: ({"weight": state["weight"] + inputs["x"].sum()}, {})
    state, _ = CompiledLearner(digits).update(wide, {"x": np.ones((3, 2), "f4")}, {})
    assert (state["weight"] == 6).all()
