"""What the C# binding adds to the C library's time, with 32 agents.

    python benchmarks/csharp_speed.py

It needs Linux, with `mono` and `dotnet` on the PATH as .ci/unity installs them.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import HERE

import playsmith.cli
from playsmith.runtime.native.compiler import SDK, build
from playsmith.runtime.native.targets import host_target

sys.path.append(str(SDK / "unity/tests"))
from csharp import RUNTIMES, compile_assembly, run

TURNS = {"paused": 600, "learning": 60}  # of 50 frames. The first third warms up
CONFIG = """default_settings:
  trainer_type: sac
  hyperparameters: {batch_size: 64, buffer_size: 20000, steps_per_update: 32}
  network_settings: {hidden_units: 32, num_layers: 2}
"""


def measure(work):
    (config := work / "config.yaml").write_text(CONFIG)
    bundle = work / "boss.playsmith"
    assert not playsmith.cli.main(
        ["bundle", str(config), "--env", "game:duel", "--out", str(bundle)]
    )
    build(host_target(), work, static=False, extra=[HERE / "csharp_speed.c"])
    sources = [HERE / "csharp_speed.cs", *SDK.glob("unity/Runtime/Binding/*.cs")]
    program = compile_assembly(work / "Speed.exe", sources, flags=["-unsafe"])
    print("| Runtime | Agents are | C, µs a frame | C# | Ratio (quartiles) | Garbage, bytes |")
    print("|---|---|---|---|---|---|")
    for runtime in RUNTIMES:
        for mode, turns in TURNS.items():
            lines = run(runtime, program, bundle, mode, turns).splitlines()[turns // 3 :]
            ours, theirs, garbage = np.array([line.split() for line in lines], float).T
            low, ratio, high = np.percentile(ours / theirs, [25, 50, 75])
            times = " | ".join(f"{np.median(each) / 1000:.1f}" for each in (theirs, ours))
            spread = f"{ratio:.3f} ({low:.3f} to {high:.3f})"
            print(f"| {runtime} | {mode} | {times} | {spread} | {garbage.sum():.0f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        measure(Path(folder))
