"""Updates and acting with `--device cpu` and with `--device cuda`. It needs a GPU."""

import time

import numpy as np
from harness import table
from scenes import BEHAVIORS, Scene

from playsmith.config import load_config
from playsmith.runner.behavior import Behavior

# The scene, the trainer, the batch, the units and the layers of some stock configs.
ROWS = [
    ("3DBall", "ppo", 64, 128, 2),
    ("Walker", "sac", 256, 256, 2),
    ("Crawler", "ppo", 2048, 512, 3),
    ("SoccerTwos", "poca", 2048, 512, 2),
    ("Visual3DBall", "ppo", 64, 128, 2),
    ("Sorter", "ppo", 512, 128, 2),
]


def measure(device, name, kind, batch, units, layers):
    """Milliseconds for each gradient step, microseconds for each act, and where it learned."""
    own = {"buffer_size": 4 * batch} if kind != "sac" else {"steps_per_update": 2}
    settings = {
        "trainer_type": kind,
        "hyperparameters": {"batch_size": batch} | own,
        "network_settings": {"hidden_units": units, "num_layers": layers},
    }
    scene = Scene({name: BEHAVIORS[name]}, 32)
    resolved = load_config({"default_settings": settings}).default_settings
    behavior = Behavior(name, scene.specs[name], resolved, 0, device)
    if device is None:
        return behavior.device.platform
    trainer, steps, learning, acting = behavior.trainer, scene.reset(0, {}), [], []
    while len(learning) < 6:
        trainer.observe(steps[name])
        started, before = time.perf_counter(), trainer.gradient_steps
        trainer.learn()
        learned = time.perf_counter()
        actions = trainer.act()
        acting.append(time.perf_counter() - learned)
        if trainer.gradient_steps > before:
            learning.append((learned - started) / (trainer.gradient_steps - before))
        steps = scene.step({name: actions})
    behavior.export()
    return 1e3 * np.median(learning[2:]), 1e6 * np.median(acting)


if __name__ == "__main__":
    rows = []
    for row in ROWS:
        (cpu, cpu_act), (gpu, gpu_act), chosen = (measure(d, *row) for d in ("cpu", "cuda", None))
        name = "{}, {}, batch {}, {} units".format(*row)
        rows.append([name, f"{cpu:.2f}", f"{gpu:.2f}", f"{cpu_act:.0f}, {gpu_act:.0f}", chosen])
    table(["Work", "Update on the CPU, ms", "On the GPU", "Acting with each, µs", "Chosen"], rows)
