"""The games and configs of the files in tests/fixtures. Usage: stored_games.py FOLDER

Run with a release's source on the path, it writes that release's runs, bundles and saves. It uses
only the public API. The games must never change, or the stored files would no longer fit them.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import playsmith
from playsmith import Academy, Action, Agent


class Caller(Agent):
    """Sees a sign, and is paid for repeating it with each half of its action."""

    def __init__(self, team=0):
        actions = {"continuous_actions": 1, "discrete_branches": [3]}
        super().__init__("Caller", observations=2, max_steps=6, team=team, **actions)

    def observe(self):
        self.sign = int(self.academy.rng.choice([-1, 1]))
        return [self.sign, self.episode_steps * self.academy.parameters.get("pace", 1)]

    def mask(self):
        return [True, self.episode_steps % 2, True]

    def act(self, action):
        self.add_reward(self.sign * (action.continuous[0] + action.discrete[0] - 1) / 2)

    def heuristic(self, observation):
        return Action([observation[0]], [int(observation[0]) + 1])


class Solo(Academy):
    def __init__(self):
        super().__init__(seed=0)
        self.add(Caller())
        self.add(Caller())


class Rivals(Academy):
    """Two pairs. After four steps, the pair that has earned more wins."""

    def __init__(self):
        super().__init__(seed=0)
        self.pairs = [[self.add(Caller(team)) for _ in range(2)] for team in range(2)]
        self.groups = [self.group(*pair) for pair in self.pairs]

    def simulate(self):
        if self.agents[0].episode_steps == 3:
            first, second = (sum(each.episode_reward for each in pair) for pair in self.pairs)
            for group, wins in zip(self.groups, [first > second, second > first], strict=True):
                group.add_reward(3 if wins else -3)
                group.end_episode()


def config(trainer_type, network=None, top=None, **settings):
    small = {"hidden_units": 4, "num_layers": 1, "normalize": True}
    hyperparameters = {"batch_size": 8, "buffer_size": 32, "learning_rate_schedule": "constant"}
    if trainer_type == "sac":
        hyperparameters["update_interval"] = 4
    settings |= {"trainer_type": trainer_type, "max_steps": 110, "summary_freq": 50}
    settings |= {"hyperparameters": hyperparameters, "network_settings": small | (network or {})}
    return {"default_settings": settings} | (top or {})


MEMORY = {"memory": {"memory_size": 4, "sequence_length": 2}}
SIGNAL = {"strength": 0.1, "network_settings": {"hidden_units": 2, "num_layers": 1}}
LESSONS = [
    {"value": pace, "completion_criteria": {"behavior": "Caller", "measure": "progress"} | ends}
    for pace, ends in [(1, {"threshold": 0.3}), (2, {"threshold": 1.0})]
] + [{"value": 3}]
RUNS = {
    "recurrent-ppo": ("Solo", config("ppo", MEMORY)),
    "sac": ("Solo", config("sac")),
    "poca": (
        "Rivals",
        config(
            "poca",
            top={"environment_parameters": {"pace": {"curriculum": LESSONS}}},
            self_play={"save_steps": 30, "team_change": 60, "swap_steps": 20},
        ),
    ),
    "gail": (
        "Solo",
        config(
            "ppo",
            reward_signals={
                "extrinsic": {},
                "curiosity": SIGNAL,
                "gail": SIGNAL | {"demo_path": "scripted.demo", "use_actions": True},
            },
        ),
    ),
}
BUNDLES = {name: config(name) for name in ("ppo", "sac", "cloning")}


def play(bundle):
    """A game, and the controls of its learning behavior."""
    game = Solo()
    game.agents[0].teaching = Path(bundle).name == "cloning"
    return game, game.learn("Caller", bundle, budget_ms=None)


def go_on(name, folder):
    """Learn on from the stored save, through a spell of huge observations, and save again."""
    game, learning = play(f"bundles/{name}")
    assert learning.load(f"saves/{name}")
    for agent in game.agents:  # the first release had to guess the mask at a time limit
        agent.mask = lambda: [True, True, True]
    for step in range(60):
        game.parameters["pace"] = 1000 if 20 <= step < 24 else 1
        game.step()
    assert learning.save(folder, buffer=False)


def write_all():
    def command(*words):
        game = "--env", "python:stored_games:Solo"
        subprocess.run([sys.executable, "-m", "playsmith", *words, *game], check=True)

    command("record", "--episodes", "4", "--out", "scripted.demo")
    for name, (game, settings) in RUNS.items():
        game = f"python:stored_games:{game}"
        playsmith.train(settings, env=game, run_id=name, seed=0, progress=False)
        run = Path("results", name)
        for first in run / "checkpoints/000001.safetensors", *run.glob("*/*.onnx"):
            first.unlink()
    for name, settings in BUNDLES.items():
        Path("config.yaml").write_text(json.dumps(settings))
        command("bundle", "config.yaml", "--out", f"bundles/{name}")
        game, learning = play(f"bundles/{name}")
        for _ in range(40):
            game.step()
        assert learning.save(f"saves/{name}")
        go_on(name, f"learned-on/{name}")
    for leftover in "config.yaml", *Path("results").glob(".*"):
        Path(leftover).unlink()


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    os.chdir(sys.argv[1])
    write_all()
