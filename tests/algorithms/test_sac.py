"""SAC's learning on tiny games. Its maths is in test_algorithms."""

import pytest
from helpers import (
    RUN,
    read_curves,
    saved_trainer,
    score,
    train,
    two_seeds_solve,
)
from tiny_games import ACTION_KINDS, Game, Markers, Scripted, sac_config

from playsmith import PlaysmithError


def markers(kind, **options):
    return lambda: Game(*(Markers(kind, clipped=True, max_steps=30, **options) for _ in range(4)))


@pytest.mark.parametrize("masked", [False, True], ids=["plain", "masked"])
@pytest.mark.parametrize("kind", ACTION_KINDS)
def test_a_shown_goal_is_reached(kind, masked):
    assert two_seeds_solve(sac_config(4000), markers(kind, masked=masked))


@pytest.mark.parametrize("kind", ACTION_KINDS)
@pytest.mark.slow
def test_a_goal_shown_for_two_steps_is_remembered(kind):
    assert two_seeds_solve(sac_config(6000, memory=True), markers(kind, shown_for=2))


def test_the_same_game_fails_without_memory():
    game = markers("hybrid", shown_for=2)
    assert score(train(sac_config(6000), game).folder, game, episodes=200) < 0.5


def test_a_time_limit_bootstraps_and_updates_follow_their_schedule():
    options = {"init_entcoef": 1e-4, "buffer_init_steps": 400, "update_interval": 8}
    config = sac_config(4000, trainer={"summary_freq": 1000}, **options)
    train(config, lambda: Game(*(Scripted(max_steps=5) for _ in range(4))))
    assert read_curves(RUN / "Scripted")["Policy/Extrinsic Value"][4000] == pytest.approx(
        10, rel=0.05
    )
    assert saved_trainer(RUN)["gradient_steps"] == (4000 - 400) // 2


def test_only_the_newest_checkpoint_keeps_the_buffer_and_a_resume_says_if_it_is_gone(caplog):
    config = sac_config(1, trainer={"checkpoint_interval": 100, "threaded": True})
    whole = train(config, "game:food", run_id="whole", max_steps=800)
    train(config, "game:food", max_steps=400)
    (replay,) = RUN.glob("checkpoints/replay-*")
    resumed = train(config, "game:food", max_steps=800, resume=True)
    assert resumed.models["Food"].read_bytes() == whole.models["Food"].read_bytes()
    assert "was not saved" not in caplog.text
    (replay,) = RUN.glob("checkpoints/replay-*")
    replay.write_bytes(b"torn")
    with caplog.at_level("INFO", "playsmith"):
        assert train(config, "game:food", max_steps=900, resume=True).steps["Food"] >= 900
    assert "starts empty" in caplog.text


def test_a_buffer_that_cannot_fit_is_refused_with_its_size():
    with pytest.raises(PlaysmithError, match=r"needs 9,\d\d\d\.\d GB.* Lower buffer_size"):
        train(sac_config(1, buffer_size=2 * 10**9), "game:gridworld")
