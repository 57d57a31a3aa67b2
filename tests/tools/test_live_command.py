"""How `playsmith live` ends."""

import signal
import sys
import time

import pytest
from helpers import bundle
from tiny_games import Game, Scripted, dqn_config

from playsmith.envs.opening import open_environment
from playsmith.runner import interrupts
from playsmith.runtime.bundle import Bundle
from playsmith.tools.live import learn_live


@pytest.mark.skipif(sys.platform == "win32", reason="Windows lacks this signal")
def test_one_sigterm_saves_a_bundle_whose_game_is_blocked(monkeypatch):
    def do(agent, _):
        if agent.academy.steps_taken == 30:
            signal.raise_signal(signal.SIGTERM)
            time.sleep(10)
            slept.append(True)

    def game():
        return Game(Scripted(do=do, max_steps=5))

    slept, path = [], bundle(dqn_config(100), game)
    monkeypatch.setattr(interrupts, "_SECONDS_FOR_A_STEP", 0.02)
    with open_environment(game) as first, open_environment(game) as second:
        scores = learn_live(Bundle(path), first, second, steps=99, every=99, episodes=1, seed=0)
        assert list(scores) == []
    assert (slept, Bundle(path).learned["step"]) == ([], 30)
