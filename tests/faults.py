"""Kills training with SIGKILL at random moments, and checks that every resume goes on."""

import os
import signal
import time
from pathlib import Path

from helpers import python, saved_trainer
from tiny_games import sac_config, tiny_config

from playsmith.config.yaml_file import dump_yaml

INTERVAL = 400
_OFTEN = {"checkpoint_interval": INTERVAL, "summary_freq": 80, "keep_checkpoints": 2}
KINDS = {
    "ppo": ("ball", tiny_config(10**9, trainer=_OFTEN)),
    "sac": ("food", sac_config(10**9, trainer=_OFTEN, steps_per_update=16)),
    "self-play": ("pong", tiny_config(10**9, trainer=_OFTEN | {"self_play": {"save_steps": 200}})),
}


def kill_and_resume(kind, kills, rng):
    """Gives the most steps that a kill lost, and how many kills fell inside a write."""
    (game, config), run = KINDS[kind], Path("results", kind)
    Path("faults.yaml").write_text(dump_yaml(config))
    command = "-m", "playsmith", "train", "faults.yaml", "--env", f"game:{game}", "--run-id", kind
    saved = most_lost = torn = 0

    def writing():
        return any(name.startswith(".") for name in os.listdir(run / "checkpoints"))  # noqa: PTH208

    for kill in range(kills + 1):
        with python(*command, *["--resume"] * bool(kill)) as process:
            lines = [process.stdout.readline() for _ in range(3)]
            assert lines[-1], process.stderr.read()
            if kill == kills:
                process.terminate()
            else:
                time.sleep(rng.uniform(0, 0.5))
                while kill % 2 == 0 and not writing():
                    assert process.poll() is None
                process.send_signal(signal.SIGKILL)
            lines += process.stdout.readlines()
            errors = process.stderr.read()
        assert (f"resumes from step {saved:,}." in errors) == bool(kill), errors
        assert "Warning" not in errors and "starts empty" not in errors, errors
        torn += writing()
        reached = [int(line.split("Step: ")[1].split(".")[0]) for line in lines if "Step: " in line]
        saved = saved_trainer(run)["step"]
        most_lost = max(most_lost, reached[-1] - saved)
    assert process.returncode == 0
    assert not writing()
    return most_lost, torn
