"""A program is data from a file: a damaged one is refused, or else stays inside its memory."""

import numpy as np
import onnx
import pytest
from helpers import TESTS
from program_builds import KERNEL_SETS
from programs import INPUT_COUNTS, Memory

from playsmith.export.program import compile_graph

NEW_STATE, STATE, CONSTANTS = (block << 30 for block in (1, 2, 3))
COPY, MOST = 3, 2**32 - 1


def program(*body, constants=()):
    first = 3 + len(constants)
    return np.array([1, first, first + len(body), *constants, *body], np.uint32).tobytes()


def copy(sizes, out, source, cost=100):
    """Each operand is an address and its strides."""
    return [COPY | len(sizes) << 8 | cost << 16, *sizes, *out, *source]


def test_a_program_may_reach_the_last_float_of_each_block():
    memory, five = Memory(12, 6, 4), int(np.float32(5).view(np.uint32))
    memory.blocks[1][:] = range(6)
    calls = [
        *copy([2, 2, 3], [0, 6, 1, 2], [STATE, 0, 3, 1]),
        *copy([4], [NEW_STATE, 1], [CONSTANTS + 3, 0]),
    ]
    memory.run(program(*calls, constants=[five]))
    assert memory.blocks[0].tolist() == [0, 3, 1, 4, 2, 5] * 2
    assert memory.blocks[2].tolist() == [5] * 4


REFUSED = {
    "no words": (b"", "unknown format"),
    "a later format": (np.uint32([2, 3, 3]).tobytes(), "unknown format"),
    "calls in the header": (np.uint32([1, 2, 3]).tobytes(), "cut short"),
    "calls past the end": (np.uint32([1, 3, 4]).tobytes(), "cut short"),
    "an end before the start": (np.uint32([1, 4, 3, 0]).tobytes(), "cut short"),
    "half a call": (program(*copy([4], [0, 1], [4, 1])[:-1]), "cut short"),
    "an unknown kernel": (program(255, 0, 0), "library lacks"),
    "a size of zero": (program(*copy([0], [0, 1], [4, 1])), "impossible size"),
    "sizes that overflow": (program(*copy([2**16] * 4, [0] * 5, [0] * 5)), "impossible size"),
    "a write past the end": (program(*copy([4], [9, 1], [0, 1])), "outside"),
    "a read past the state": (program(*copy([4], [0, 1], [STATE + 3, 1])), "outside"),
    "a write past the new state": (program(*copy([5], [NEW_STATE, 1], [0, 1])), "outside"),
    "a read past the constants": (program(*copy([], [0], [CONSTANTS + 3])), "outside"),
    "a negative stride": (program(*copy([2], [5, MOST], [0, 1])), "outside"),
    "a huge stride that is never taken": (program(*copy([1], [5, MOST], [0, 1])), "outside"),
    "an outer loop past the end": (program(*copy([3, 2, 3], [0, 6, 3, 1], [0] * 4)), "outside"),
    "a write to the state": (program(*copy([], [STATE], [0])), "only read"),
    "a write to the program": (program(*copy([], [CONSTANTS], [0])), "only read"),
    "a run that claims to be free": (program(*copy([], [0], [0], cost=0)), "too long"),
    "a run longer than it claims": (program(*copy([10**6], [0, 0], [0, 0])), "too long"),
    "billions of runs": (program(*copy([MOST, 1, 1], [0] * 4, [0] * 4)), "too long"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_is_refused(case):
    words, message = REFUSED[case]
    assert message in Memory(12, 6, 4).check(words)


def test_damaged_programs_that_pass_the_check_stay_inside_their_blocks():
    model = onnx.load(TESTS / "fixtures/v1/bundles/sac/learn.onnx")
    compiled, rng = compile_graph(model), np.random.default_rng(0)
    memory, refused = Memory(compiled.scratch, 8, 8), 0
    for trial in range(1500):
        words = np.frombuffer(compiled.words, np.uint32).copy()
        at = rng.integers(len(words), size=rng.integers(1, 3))
        words[at] ^= np.uint32(1 << rng.integers(rng.choice([4, 12, 32])))
        if memory.check(words.tobytes()):
            refused += 1
        else:
            memory.run(words.tobytes(), KERNEL_SETS[trial % len(KERNEL_SETS)])
    assert 150 < refused < 1350


def test_calls_with_any_strides_stay_inside_their_blocks():
    """The compiler never writes most of these: operands overlap, and end where the block does."""
    rng = np.random.default_rng(0)
    for trial in range(3000):
        kernel = int(rng.integers(rng.choice([3, len(INPUT_COUNTS)])))
        sizes = rng.choice([1, 2, 3, 4, 7, 8, 9, 16, 17, 33], rng.integers(4))
        strides = rng.choice([0, 1, 1, 2, 9, 70], (1 + INPUT_COUNTS[kernel], len(sizes)))
        spans = strides @ (sizes - 1) + 1
        size = max(spans.max(), 71)
        operands = np.c_[(size - spans) * rng.integers(2, size=len(spans)), strides]
        memory = Memory(size, 0, 0)
        memory.blocks[0][:] = 1
        words = program(kernel | len(sizes) << 8 | 9999 << 16, *sizes, *operands.ravel())
        memory.run(words, KERNEL_SETS[trial % len(KERNEL_SETS)])
