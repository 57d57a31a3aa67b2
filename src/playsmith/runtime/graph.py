"""An ONNX model as a function between named arrays."""

import os
from collections.abc import Mapping

import numpy as np

from playsmith.spec import Array, Arrays

# ONNX Runtime would send telemetry, with an id of the player's device. It reads this as it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

if os.environ["ORT_DISABLE_TELEMETRY"] == "1":  # for older builds, and one that was loaded before
    onnxruntime.disable_telemetry_events()


class OnnxGraph:
    def __init__(self, model: bytes, seed: int | None = None) -> None:
        """`seed` fixes the model's own random operators."""
        options = onnxruntime.SessionOptions()
        # These graphs are small, and the other cores belong to the game.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4  # errors reach the caller as exceptions
        if seed is not None:
            onnxruntime.set_seed(seed)
        self.session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self.inputs: tuple[str, ...] = tuple(each.name for each in self.session.get_inputs())
        self.outputs: list[str] = [each.name for each in self.session.get_outputs()]
        self._images = [each.name for each in self.session.get_inputs() if len(each.shape) == 4]

    def blank_inputs(self) -> Arrays:
        """Zeros, with one row wherever the number is free."""
        return {
            each.name: np.zeros(
                [size if isinstance(size, int) else 1 for size in each.shape],
                each.type.removeprefix("tensor(").removesuffix(")").replace("float", "float32"),
            )
            for each in self.session.get_inputs()
        }

    def __call__(self, arrays: Mapping[str, Array]) -> Arrays:
        """Arrays that the graph does not take are ignored. Images may be bytes."""
        feed = {name: arrays[name] for name in self.inputs}
        for name in self._images:
            if feed[name].dtype == np.uint8:
                feed[name] = feed[name] * np.float32(1 / 255)
        results = self.session.run(self.outputs, feed)
        return dict(zip(self.outputs, results, strict=True))
