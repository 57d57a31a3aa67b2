"""The examples, run as their readers would run them."""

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


def test_the_boss_adapts_to_a_new_style_remembers_it_and_holds_back():
    def duel(*arguments):
        with python(EXAMPLES / "duel.py", "--speed", 0, "--seed", 0, *arguments) as process:
            out, errors = process.communicate()
        assert process.returncode == 0, errors
        return out, out.split()[-1]

    _, results = duel("--fights", 25)
    assert (results[0], results[-5:]) == (".", "WWWWW")
    out, results = duel("--fights", 8, "--target", 0.3)
    assert (results[0], "." in results, "target 30%" in out) == ("W", True, True)
