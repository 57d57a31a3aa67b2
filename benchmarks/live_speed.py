"""What a DQN bundle (2x128 units, batch 64, one thread) costs the game that ships it."""

import json
import statistics
import sys
import tempfile
import time
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from harness import HERE, output_of, peers, spread, table

OBSERVATIONS, CHOICES, UNITS, BATCH, AGENTS = 16, 4, 128, 64, 32
ROUNDS, UPDATES = 5, 2000
CONFIG = {
    "default_settings": {
        "trainer_type": "dqn",
        "hyperparameters": {"batch_size": BATCH},
        "network_settings": {"hidden_units": UNITS, "num_layers": 2},
    }
}


def crowd():
    """A game that itself does next to nothing, so that a frame's time is all Playsmith's."""
    from tiny_games import Game, Scripted

    seen = np.random.default_rng(0).normal(size=(50, OBSERVATIONS)).astype(np.float32)
    shape = {"observations": OBSERVATIONS, "discrete_branches": [CHOICES], "max_steps": 49}
    return Game(*(Scripted(lambda a: seen[a.episode_steps], **shape) for _ in range(AGENTS)))


def seconds_each(work, count):
    for _ in range(50):
        work()
    started = time.perf_counter()
    for _ in range(count):
        work()
    return (time.perf_counter() - started) / count


def graph_update(path):
    from playsmith.runtime.bundle import Bundle
    from playsmith.runtime.learner import GraphLearner

    bundle, rng = Bundle(Path(path)), np.random.default_rng(0)
    learner = GraphLearner(bundle.evaluate, bundle.learn, BATCH)
    state, shared = bundle.learned["state"], {"learning_rate": np.array(1e-3, np.float32)}
    rows = bundle.learn.blank_inputs()
    batch = {
        name: rng.uniform(0.5, 1, (1, *x.shape)).astype(x.dtype)
        for name, x in rows.items()
        if name not in state and name not in shared
    }
    batch["next_action_masks"][:] = 1

    def update():
        nonlocal state
        state, _ = learner.update(state, batch, shared)

    return seconds_each(update, UPDATES)


def torch_update(_):
    """The same step: double Q-learning, masks, Huber loss, clipping, Adam, a moving target."""
    import copy

    import torch
    from torch import nn

    torch.set_num_threads(1)
    layers = nn.Linear(OBSERVATIONS, UNITS), nn.Linear(UNITS, UNITS), nn.Linear(UNITS, CHOICES)
    model = nn.Sequential(layers[0], nn.SiLU(), layers[1], nn.SiLU(), layers[2])
    target = copy.deepcopy(model)
    weights, following = list(model.parameters()), list(target.parameters())
    adam = torch.optim.Adam(weights, 1e-3, fused=True)
    now, later = torch.rand(2, BATCH, OBSERVATIONS)
    reward, discount = torch.rand(2, BATCH)
    taken, masked = torch.zeros(BATCH, 1, dtype=torch.long), torch.zeros(BATCH, CHOICES) > 0

    def update():
        with torch.no_grad():
            best = model(later).masked_fill(masked, -1e8).argmax(1, keepdim=True)
            aim = reward + discount * target(later).gather(1, best)[:, 0]
        loss = nn.functional.huber_loss(model(now).gather(1, taken)[:, 0], aim)
        adam.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(weights, 10.0, foreach=True)
        adam.step()
        with torch.no_grad():
            torch._foreach_lerp_(following, weights, 0.01)
        loss.item()

    return seconds_each(update, UPDATES)


def frames(path):
    """Milliseconds for each frame, and the memory at two points of a million steps."""
    import psutil

    game = crowd()
    learning = game.learn("Scripted", path, budget_ms=2)
    times, peaks = [], []
    for steps in 100_000, 1_000_000:
        while learning.stats.steps < steps:
            started = time.perf_counter()
            game.step()
            times.append(1000 * (time.perf_counter() - started))
        peaks.append(psutil.Process().memory_info().rss / 1e6)
    stats = learning.stats
    assert not stats.background
    return [*np.percentile(times, [50, 99]), stats.updates / len(times), *peaks]


def import_time(_):
    code = "import time; t = time.perf_counter(); import playsmith; print(time.perf_counter() - t)"
    return statistics.median(float(output_of(sys.executable, "-c", code)) for _ in range(ROUNDS))


def apart(python, function, path):
    return json.loads(output_of(python, __file__, function.__name__, path))


def megabytes(paths):
    return f"{sum(p.stat().st_size for p in paths if p.suffix != '.pyc' and p.is_file()) / 1e6:.2f}"


def main(folder):
    from helpers import bundle

    path = bundle(CONFIG, crowd, Path(folder, "bundle"))
    pairs = [
        (apart(sys.executable, graph_update, path), apart(peers(), torch_update, path))
        for _ in range(ROUNDS)
    ]
    middle, worst, updates, early, late = apart(sys.executable, frames, path)
    rows = [
        ["One update as a graph, µs", spread([1e6 * ours for ours, _ in pairs])],
        ["The same in eager PyTorch, µs", spread([1e6 * theirs for _, theirs in pairs])],
        ["PyTorch's time over the graph's", spread([theirs / ours for ours, theirs in pairs], 2)],
        ["Added to a frame: median, 99th percentile, ms", f"{middle:.2f}, {worst:.2f}"],
        ["Updates a frame", f"{updates:.1f}"],
        ["MB in use after 100,000 and 1,000,000 steps", f"{early:.1f}, {late:.1f}"],
        ["`import playsmith`, s", f"{import_time(path):.2f}"],
        ["The bundle, MB", megabytes(path.iterdir())],
        ["Playsmith, MB", megabytes((HERE.parent / "src").rglob("*"))],
    ]
    for name in "numpy", "onnxruntime", "safetensors":
        rows.append([f"{name}, MB", megabytes(f.locate() for f in distribution(name).files)])
    table(["Figure", "Value"], rows)


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(globals()[sys.argv[1]](sys.argv[2])))
    else:
        with tempfile.TemporaryDirectory() as temporary:
            main(temporary)
