"""Calls and their constants as the words that sdk/c/src/program.c reads."""

from collections.abc import Sequence

import numpy as np

from playsmith.errors import PlaysmithError
from playsmith.export.program.calls import Call
from playsmith.export.program.kernels import NUMBERS
from playsmith.export.program.views import ALIGNMENT, Block, Place, aligned

FORMAT = 1
_HEADER_WORDS = 3
_OFFSET_BITS = 30


def encode(calls: Sequence[Call]) -> bytes:
    constants = {
        buffer: buffer.data
        for call in calls
        for buffer, _ in call.operands
        if buffer.data is not None
    }
    end = _HEADER_WORDS
    for buffer in sorted(constants, key=lambda buffer: buffer.size):
        start = aligned(end) if buffer.size >= ALIGNMENT else end
        buffer.place, end = Place(Block.CONSTANTS, start), start + buffer.size
    head = np.zeros(end, "<f4")
    for buffer, data in constants.items():
        head[buffer.location.offset :][: buffer.size] = data

    body = np.array([word for call in calls for word in _words(call)], "<u4")
    head.view("<u4")[:_HEADER_WORDS] = FORMAT, end, end + len(body)
    return head.tobytes() + body.tobytes()


def _words(call: Call) -> list[int]:
    axes = [*(axis for axis in call.outer if axis.size > 1), *call.inner]
    while axes and axes[0].size == 1:
        del axes[0]
    words = [NUMBERS[call.kernel] | len(axes) << 8 | call.cost << 16]
    words += [axis.size for axis in axes]
    for index, (buffer, offset) in enumerate(call.operands):
        block, start = buffer.location
        if (start + buffer.size) >> _OFFSET_BITS:
            raise PlaysmithError(
                "This network needs over 4 GB of memory for one step, which is more than the "
                "native runtime can address. Lower batch_size, or use smaller observations."
            )
        words.append(block << _OFFSET_BITS | start + offset)
        words += [axis.strides[index] if axis.size > 1 else 0 for axis in axes]
    return words
