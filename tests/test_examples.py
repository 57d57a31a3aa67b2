"""The examples, run as their readers would run them."""

import re
from argparse import Namespace
from pathlib import Path

from helpers import python

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"


def play_tag(frames, *arguments):
    with python(EXAMPLES / "tag.py", "--fps", 0, "--frames", frames, *arguments) as process:
        out, errors = process.communicate()
    assert process.returncode == 0, errors
    return [int(count) for count in out.splitlines()[-1].partition(":")[2].split()]


def test_the_hunters_improve_within_a_minute_and_remember_it():
    caught = play_tag(3600)
    assert min(caught[4:6]) > 2 * caught[0]
    assert play_tag(600)[0] > 2 * caught[0]


def test_the_other_hunters_copy_a_scripted_player(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    import pygame
    import tag

    game = tag.Tag(seed=0)

    def chase():
        x, y = (game.runner - game.hunters[0].at).tolist()
        return {
            pygame.K_RIGHT: x > 0,
            pygame.K_LEFT: x < 0,
            pygame.K_DOWN: y > 0,
            pygame.K_UP: y < 0,
        }

    monkeypatch.setattr(tag, "Tag", lambda: game)
    monkeypatch.setattr(tag, "draw", lambda *_: None)
    monkeypatch.setattr(pygame.key, "get_pressed", chase)
    tag.play("saves", 1800, 0, teach=True)
    for hunter in game.hunters:
        hunter.teaching, hunter.at[:] = False, 0.1
    game.steering, game.runner[:], caught = (0, 0), 0.8, len(game.tags)
    for _ in range(150):  # a straight run takes 112 frames
        game.step()
    assert len(game.tags) >= caught + 3


def test_the_boss_learns_holds_back_and_goes_on_from_its_save(monkeypatch, capsys):
    monkeypatch.syspath_prepend(EXAMPLES)
    import duel

    options = Namespace(target=0.3, style="rusher", saves="saves", fights=2, speed=0, seed=0)
    figures = []
    for _ in range(2):
        duel.play(options)
        out = capsys.readouterr().out
        figures.append(re.search(r"(?s)ease (\S+).*: (\d+) decisions, drift (\S+),", out).groups())
    (ease, steps, _), (_, later, drift) = (map(float, each) for each in figures)
    assert (ease > 0.3, later > steps + 60, drift > 0) == (True, True, True)
    assert "goes on from" in out
