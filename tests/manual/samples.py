"""Follows a page as a reader would, with whatever takes long cut short."""

import os
import re
import runpy
import shlex
import subprocess
import sys
from functools import partial
from pathlib import Path

import playsmith
from playsmith.cli import main
from playsmith.runtime.native.targets import host_target
from playsmith.tools import adapting

NOT_RUN = {
    r"^pip install|-m venv|/activate": "it sets up the reader's Python, as .ci/installed does",
    r"press Play": "it waits for Unity's or Godot's editor",
    r"^(xattr|codesign) ": "it needs macOS and a signing identity",
    r"^python run\.py test|\.ci/native": "CI runs that as a step of its own",
    r"examples/web/serve\.py": "it serves for ever. test_sdk_web.py builds and plays that page",
}
# test_pages.py loads the configs, and sdk/unity/tests compiles the C#. Text is output.
CHECKED_ELSEWHERE = "yaml", "csharp", "text"
STEPS = 400
# The last of a repeated flag counts, so these are added to the page's own.
SHORTER = {
    "train": f"--max-steps {STEPS}",
    "eval": "--episodes 2",
    "watch": "--steps 3",
    "record": "--episodes 2",
    "live": "--steps 200 --eval-episodes 1",
    "sweep": "--trials 1",
}
MOST_LOOPS = 300


def shell_lines(code):
    return [line for line in code.replace("\\\n", " ").splitlines() if line.strip()]


def reason_not_to_run(line):
    return next((why for pattern, why in NOT_RUN.items() if re.search(pattern, line)), None)


def playsmith_arguments(line):
    """What a line gives the playsmith command, or None if it runs something else."""
    start = re.match(r"playsmith |python run\.py (?!test)", line)
    return start and shlex.split(line[start.end() :], comments=True)


def shortened(arguments):
    line = shlex.join(arguments)
    if arguments[0] == "sdk" and arguments[1] != "web":  # .ci/native builds the other targets
        line = re.sub(r" --target \S+", "", line) + f" --target {host_target().name}"
    line = line.replace("--num-envs 4", "--num-envs 2")  # each build is a process
    if arguments[0] == "train" and "--resume" in arguments:  # or it would have nothing left to do
        return shlex.split(f"{line} --max-steps {2 * STEPS}")
    return shlex.split(f"{line} {SHORTER.get(arguments[0], '')}")


def short_range(*bounds):
    return range(*bounds)[:MOST_LOOPS]


def call(*command, **options):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    subprocess.run(command, check=True, env=os.environ | {"PATH": path}, **options)


class Reader:
    """Runs blocks in the current folder. Each of its methods takes the code of one language."""

    def __init__(self, monkeypatch):
        self.names = {"range": short_range}  # what a page's Python blocks share
        self.around = {}  # by language, a whole program with BLOCK in the place of a fragment
        self.patch = monkeypatch
        monkeypatch.syspath_prepend(Path.cwd())
        monkeypatch.setattr(playsmith, "train", partial(_short_train, playsmith.train))
        monkeypatch.setattr(adapting, "_practise", partial(_short_practice, adapting._practise))

    def follow(self, block):
        if block.file_name:
            Path(block.file_name).write_text(block.code, "utf-8")
        elif block.language not in CHECKED_ELSEWHERE:
            whole = self.around.get(block.language, "BLOCK").replace("BLOCK", block.code)
            getattr(self, block.language)(whole)

    def sh(self, code):
        for line in shell_lines(code):
            print("$", line)
            if reason_not_to_run(line):
                continue
            if arguments := playsmith_arguments(line):
                assert main(shortened(arguments)) == 0, line
            elif script := re.fullmatch(r"python (\w+\.py)", line):
                runpy.run_path(script[1], {"range": short_range}, "__main__")
            else:
                call("bash", "-euc", line)

    def python(self, code):
        exec(code, self.names)

    py = python

    def c(self, code):
        Path("game.c").write_text(code)
        sdk = Path("playsmith")
        library = sdk / "lib" / host_target().name / "libplaysmith.a"
        sources = "game.c", sdk / "system/playsmith_system.c", library
        call("cc", "-Wall", "-Wextra", "-Werror", "-I", sdk / "include", *sources, "-o", "game")
        call("./game")

    def cmake(self, code):
        Path("CMakeLists.txt").write_text(code)
        call("cmake", "-B", "build")

    def js(self, code):
        Path("my-game/main.mjs").write_text(code)
        call("node", "main.mjs", cwd="my-game")


def _short_train(train, *arguments, **options):
    return train(*arguments, **options | {"max_steps": STEPS})


def _short_practice(practise, behavior, game, run, seed):
    hyper = behavior.settings.hyperparameters
    wanted = hyper.practice_steps
    vars(hyper)["practice_steps"] = min(wanted, MOST_LOOPS)
    practise(behavior, game, run, seed)
    vars(hyper)["practice_steps"] = wanted
