"""Trains, kills, resumes, interrupts and plays a run, each in a process of its own. CI calls it.

Every path has a space and letters outside the console's encoding.
"""

import json
import os
import tempfile
from contextlib import chdir, contextmanager
from pathlib import Path

import conftest  # noqa: F401  It sets XLA up to compile quickly.
from helpers import OWN_CONSOLE, press_ctrl_c, python, saved_trainer
from tiny_games import dqn_config

from playsmith.config.yaml_file import dump_yaml

NAME = "Jeu vidéo 游戏"
LEARNED = 4000  # steps
RUN, GAME = Path("results", NAME), "python:jeu_游戏:grid"


@contextmanager
def start(*arguments):
    print("playsmith", ascii(" ".join(map(str, arguments)))[1:-1], flush=True)
    process = python("-m", "playsmith", *arguments, "--json", errors="replace", **OWN_CONSOLE)
    try:
        yield process
    finally:
        process.kill()


def run(*arguments):
    with start(*arguments) as process:
        return result_of(process)


def result_of(process):
    out, err = process.communicate(timeout=600)
    assert (process.returncode, "Traceback" in err, "\nWarning: " in f"\n{err}") == (
        0,
        False,
        False,
    ), err
    return json.loads(out)


def read_until(process, text):
    lines = []
    for line in process.stderr:
        lines.append(line)
        if text in line:
            return "".join(lines)
    raise AssertionError("".join(lines))


def main():
    often = {"checkpoint_interval": 400, "summary_freq": 400}
    config = dqn_config(10**9, trainer=often) | {"env_settings": {"env_path": GAME}}
    Path(f"{NAME}.yaml").write_text(dump_yaml(config), "utf-8")
    Path("jeu_游戏.py").write_text("from tiny_games import grid")

    with start("train", f"{NAME}.yaml", "--run-id", NAME, "--workers", 2, "--seed", 0) as trainer:
        read_until(trainer, "Step: 400.")
        trainer.kill()
        trainer.communicate(timeout=120)  # the workers share its pipe, so this waits for them too
    saved = saved_trainer(RUN)["step"]
    assert saved >= 400

    with start("train", "--run-id", NAME, "--resume") as trainer:
        assert f"resumes from step {saved:,}" in read_until(trainer, f"Step: {LEARNED}.")
        press_ctrl_c(trainer)
        steps = result_of(trainer)["Grid"]["steps"]
    assert steps == saved_trainer(RUN)["step"] >= LEARNED

    reward = run("eval", RUN, "--deterministic")["Grid"]["mean_reward"]
    assert reward > 0.8, reward
    run("bundle", "--from", RUN, "--out", NAME)
    live = "--env", GAME, "--steps", 2000, "--eval-every", 1000
    scores = run("live", NAME, *live)["Grid"]["evaluations"]
    assert scores[-1]["mean_reward"] > 0.5, scores
    print(f"Resumed at {saved:,}, stopped at {steps:,}, and scored {reward:.2f}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix=NAME) as folder, chdir(folder):
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(Path(folder, "compiled"))
        os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
        main()
