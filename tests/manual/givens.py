"""What each page takes for granted that its reader has: games, runs, files and variables."""

import json
import runpy
import shutil
import sys
from itertools import chain, repeat
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import godot_stand_in
import stand_in
from code_blocks import ROOT, code_in
from own_game import Boss

import playsmith

GIVENS = {}
CONFIG = "default_settings: {network_settings: {hidden_units: 8}}"


def given(*pages):
    return lambda prepare: GIVENS.update(dict.fromkeys(pages, prepare))


class Playing:
    """Is true for a few turns of a game's loop."""

    def __init__(self):
        self.turns = chain(repeat(True, 50), repeat(False))

    def __bool__(self):
        return next(self.turns)


def game_and_config():
    Path("config.yaml").write_text(CONFIG)
    shutil.copy(Path(__file__).with_name("own_game.py"), "game.py")
    Path("my_game.py").write_text("from game import Game as MyGame")


def shipped_boss(reader, run, bundle):
    """A run, its bundle, and the save of a player."""
    Path("boss.yaml").write_text(f"{CONFIG}\nenv_settings: {{env_path: 'game:duel'}}")
    reader.sh(f"playsmith train boss.yaml --run-id {run}")
    reader.sh(f"playsmith bundle --from results/{run} --out {bundle}")
    reader.python(f"""
from playsmith.games.duel import DuelGame
game, folder = DuelGame(), "saves/ann"
learning = game.learn("Boss", "{bundle}", budget_ms=None)
for _ in range(250):
    game.step()
assert learning.save(folder)""")


def unity_build():
    game_and_config()
    Path("Builds").mkdir()
    stand_in.make_build("Builds/Game", "python:game:Game")


def tag_game():
    shutil.copy(ROOT / "examples/tag.py", ".")
    return runpy.run_path("tag.py")["Tag"](seed=0)


@given("README")
def _(reader):
    game_and_config()


@given("adapting")
def _(reader):
    Path("careful.yaml").write_text(dict(code_in("yaml"))["adapting"])


@given("auto")
def _(reader):
    Path("my-copy.yaml").symlink_to("results/auto/configuration.yaml")  # once the page has trained


@given("godot")
def _(reader):
    game_and_config()
    Path("build").mkdir()
    godot_stand_in.make_game("build/game")
    Path("demos.json").write_text(json.dumps(godot_stand_in.demonstrations(5)))


@given("imitation")
def _(reader):
    shutil.copytree(ROOT / "examples/bundles/pupil", "pupil")
    reader.names |= {"game": tag_game(), "keys_are_held": True}


@given("learning-in-the-game")
def _(reader):
    game = tag_game()
    shutil.copy(ROOT / "examples/hunter.yaml", "config.yaml")
    Path("small.yaml").write_text(CONFIG)
    reader.sh("playsmith train small.yaml --env python:tag:Tag --run-id tag")
    reader.names |= {"game": game, "boss": game.hunters[0], "player": SimpleNamespace(health=0)}
    reader.names |= {"playing": Playing(), "player_folder": "saves"}


@given("long-runs")
def _(reader):
    game_and_config()
    reader.sh("playsmith train config.yaml --env game:ball --run-id first")


@given("native")
def _(reader):
    game_and_config()
    reader.around["c"] = """
#include <stdio.h>
#include <stdlib.h>
#define playing (frames++ < 50)
int main(void) {
    const char *player_folder = "saves";
    float reward = 0, seen[12] = {0};
    int32_t move = -1, frames = 0;
    BLOCK
    return move < 0 || saves.first_passed_over;
}"""
    reader.around["cmake"] = """
cmake_minimum_required(VERSION 3.16)
project(game C)
add_executable(game game.c)
BLOCK"""


@given("not-learning")
def _(reader):
    reader.sh("playsmith train food")


@given("patches")
def _(reader):
    shipped_boss(reader, "boss-1", "boss-1.playsmith")


@given("python-api")
def _(reader):
    reader.patch.setitem(sys.modules, "mlflow", mock.MagicMock())  # which is not a dependency


@given("reports")
def _(reader):
    shipped_boss(reader, "first", "boss.playsmith")
    shutil.copytree("results/first", "results/second")


@given("teams")
def _(reader):
    reader.sh("playsmith train pong")
    academy = playsmith.Academy()
    reader.names |= {"academy": academy} | {x: academy.add(Boss()) for x in ("first", "second")}


@given("unity")
def _(reader):
    unity_build()


@given("unity-package")
def _(reader):
    unity_build()
    reader.sh("playsmith train config.yaml --env python:game:Game --run-id boss")


@given("web")
def _(reader):
    game_and_config()
    reader.around["js"] = """
import assert from "node:assert";
const whatItSees = new Float32Array(12), damageDealt = 1, playerIsDead = true;
const beginNextFight = () => {}, move = (_, [choice]) => assert(choice < 3);
const requestAnimationFrame = () => {};
let fightIsOver;
BLOCK
for (fightIsOver of [false, false, true]) frame();
assert.equal(boss.stats().episodes, 1);"""
