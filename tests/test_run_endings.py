"""How a run ends, what it says of that, and what may not end it."""

from helpers import RUN, train
from tiny_games import Game, Scripted, tiny_config

from playsmith.training.folder import RunFolder
from playsmith.training.run_logs import read_state

FOLDER = RunFolder(RUN)


def test_a_run_says_that_it_is_running_and_then_that_it_has_finished():
    seen = []

    class Watching(Scripted):
        def act(self, actions):
            seen.append((read_state(FOLDER)["state"], FOLDER.is_locked))
            super().act(actions)

    assert (read_state(FOLDER), FOLDER.is_locked) == ({}, False)
    result = train(tiny_config(300), lambda: Game(Watching(max_steps=5)))
    assert set(seen) == {("running", True)}
    state = read_state(FOLDER)
    ((name, counts),) = state.pop("behaviors").items()
    assert state == {"state": "finished", "error": None, "non_finite": False}
    assert counts["steps"] == result.steps[name]
    assert counts["gradient_steps"] > 0
    assert not FOLDER.is_locked
