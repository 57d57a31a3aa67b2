"""`bundle --from` freezes any run's actor under a learner that adapts it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from dry_runs import Clock, dry_run, record_clock, stand_in_learners
from helpers import RUN, SENSES, make_settings, make_spec, random_masks, saved_trainer
from tiny_games import Game, Scripted, tiny_config

from playsmith import Agent, Sensor
from playsmith.config import load_config
from playsmith.experience.normalizer import Moments
from playsmith.results.folder import RunFolder
from playsmith.runner.behavior import Behavior
from playsmith.runtime.bundle import Bundle
from playsmith.runtime.graph import OnnxGraph
from playsmith.tools.adapting import adapting_behavior, adapting_settings
from playsmith.tools.bundle import make_bundle


def adapted(name, spec, run=RUN):
    settings = load_config(None)
    own = adapting_settings(make_settings(tiny_config(1)))
    return adapting_behavior(name, spec, own, run and RunFolder(run), settings, False)


@pytest.mark.parametrize(
    ("kind", "sensors", "memory"),
    [("ppo", (3, *SENSES), False), ("sac", (3,), True), ("dqn", (3,), True), ("poca", (3,), False)],
)
def test_it_starts_out_as_the_run_s_actor(kind, sensors, memory, caplog):
    spec, rng = make_spec(sensors, continuous=2 * (kind != "dqn")), np.random.default_rng(0)
    network = {"normalize": True, "hidden_units": 8}
    config = tiny_config(1, memory=memory, network=network, trainer={"trainer_type": kind})
    trained = Behavior("Test", spec, make_settings(config), 0)
    learned = trained.trainer.learned
    state = {n: x + 0.3 * rng.standard_normal(x.shape, "f4") for n, x in learned.state.items()}
    moments = {
        key: Moments(9, rng.normal(size=x.mean.shape), rng.uniform(1, 4, x.mean.shape))
        for key, x in learned.normalizer.items()
    }
    trained.trainer.adopt(learned._replace(state=state, normalizer=moments))
    RUN.mkdir(parents=True)
    RunFolder(RUN).write_checkpoint({"behaviors": {"Test": trained.save()}}, 0)

    made = adapted("Test", spec)
    assert "Skipped the practice" in caplog.text
    assert not made.trainer.learned.normalizer, "the frozen actor's inputs must not shift"
    before, after = (OnnxGraph(each.export()) for each in (trained, made))
    blank = before.blank_inputs()
    feed = {name: rng.random((50, *x.shape[1:]), "f4") for name, x in blank.items()}
    feed["action_masks"] = random_masks(rng, spec.actions, 50).astype("f4")
    expected, actual = before(feed), after(feed)
    for name in expected:
        if name.startswith(("deterministic", "recurrent")):
            np.testing.assert_allclose(actual[name], expected[name], atol=1e-5, err_msg=name)


def test_it_practises_and_learns_with_a_camera_entities_and_a_memory():
    class Watcher(Scripted):
        def observe(self):
            rng = self.academy.rng
            return {
                "eye": rng.integers(256, size=(5, 5, 3), dtype=np.uint8),
                "things": rng.random((2, 4)),
            }

    def game():
        sensors = {"eye": Sensor.image(5, 5), "things": Sensor.entities(3, 4)}
        return Game(Watcher(observations=sensors, max_steps=5))

    network = {"hidden_units": 8, "vis_encode_type": "match3"}
    dry_run(tiny_config(1, memory=True, network=network), game)
    hyper = {"practice_steps": 40, "batch_size": 8, "anchor_states": 32}
    settings = load_config(
        {"default_settings": {"trainer_type": "adapt", "hyperparameters": hyper}}
    )
    settings = replace(settings, env_settings=replace(settings.env_settings, env_path=game))
    with stand_in_learners() as updates:
        made = make_bundle(settings, Path("out"), run=RunFolder(RUN))
    batch = updates["main"][-1]
    assert (batch["next_memory"] != batch["memory"]).any(axis=2).all()
    assert made.learned["state"]["anchors.features"].all()
    playing = game()
    learning = playing.learn("Scripted", "out", budget_ms=None)
    for _ in range(30):
        playing.step()
    assert (learning.stats.updates > 5, learning.stats.rolled_back) == (True, 0)


def test_a_fresh_actor_gets_no_cap_and_no_anchors():
    hyper = adapted("Test", make_spec(), run=None).settings.hyperparameters
    assert (hyper.max_drift, hyper.anchor_states) == (None, 0)


def test_a_run_with_desktop_aids_is_bundled_without_them(cli):
    shown = {"demo_path": record_clock()}
    aids = {"reward_signals": {"gail": shown | {"gamma": 0.8}}, "behavioral_cloning": shown}
    config = tiny_config(8, trainer=aids | {"self_play": {}})
    dry_run(config, lambda: Game(Clock(max_steps=4), Clock(max_steps=4, team=1)))
    status, _, err = cli("bundle", "--from", RUN, "--same-algorithm", "--out", "out")
    assert (status, "Use --from alone" in err) == (2, True)
    status, _, err = cli("bundle", "--from", RUN, "--out", "out")
    assert status == 0
    for said in "gail and behavioral_cloning", "game's own reward", "self-play", "Skipped":
        assert said in err
    made = Bundle(Path("out"))
    assert made.settings.trainer_type == "adapt"
    assert [(n, x.gamma) for n, x in made.settings.reward_signals.active.items()] == [
        ("extrinsic", 0.8)
    ]
    assert made.learned["step"] == saved_trainer(RUN)["step"]


def test_a_game_that_is_gone_is_skipped_unless_it_was_asked_for(cli):
    dry_run(tiny_config(1), "game:ball")
    path = RUN / "configuration.yaml"
    path.write_text(path.read_text().replace("game:ball", "python:gone:Game"))
    assert cli("bundle", "--from", RUN, "--env", "python:gone:Game", "--out", "out")[0] == 2
    assert not Path("out").exists()
    with stand_in_learners():
        status, _, err = cli("bundle", "--from", RUN, "--out", "out")
    assert (status, "Skipped the practice" in err, "gone" in err) == (0, True, True)


class Mimic(Agent):
    """Each half of the action is paid for matching a sign. A second value says who is playing."""

    def __init__(self, player=0):
        super().__init__("Mimic", observations=2, continuous_actions=1, discrete_branches=[3])
        self.player = player

    def observe(self):
        self.sign = self.academy.rng.choice([-1, 1])
        return [self.sign, self.player]

    def act(self, action):
        wanted = -self.sign if self.player else self.sign
        gain = (action.discrete[0] == 1 + wanted) + action.continuous[0] * wanted / 2
        self.add_reward(gain)
        if self.episode_steps >= 9:
            self.end_episode()


def mimic():
    return Game(*(Mimic() for _ in range(8)))


@pytest.fixture(scope="module")
def confident(tmp_path_factory):
    """A bundle of a hand-made actor that is all but certain of the first player's answer."""
    folder, game = tmp_path_factory.mktemp("mimic"), f"python:{__name__}:mimic"
    dry_run(tiny_config(1, network={"hidden_units": 2}), game, results_dir=str(folder))
    run = RunFolder(folder / "ppo")
    saved = run.read_checkpoint()
    saved["behaviors"]["Mimic"]["trainer"]["state"] |= {
        "model.actor.body.layers.0.weight": np.float32([[-9, 9], [0, 0]]),
        "model.actor.head.logits.weight": np.float32([[5, 0, 0], [0, 0, 5]]),
        "model.actor.head.mean.weight": np.float32([[-0.3], [0.3]]),
        "model.actor.head.log_sigma": np.float32([-2]),
    }
    run.write_checkpoint(saved, 0)
    own = {"trainer_type": "adapt", "hyperparameters": {"practice_steps": 512, "max_drift": 1}}
    own["reward_signals"] = {"extrinsic": {"gamma": 0.5}}
    settings = load_config({"default_settings": own}, env_path=game, seed=0)
    return make_bundle(settings, folder / "bundle", run=run).path


def test_a_confident_actor_turns_round_for_a_new_player_and_not_for_the_old(confident):
    game = Game(*(Mimic(player=1) for _ in range(8)))
    learning = game.learn("Mimic", confident, budget_ms=None)
    assert learning.stats.updates == saved_trainer(confident.parent / "ppo")["gradient_steps"]
    for _ in range(400):
        game.step()
    learning.freeze("after.onnx")
    seen = np.float32([[-1, 0], [1, 0], [-1, 1], [1, 1]])
    feed = {"obs_0": seen, "action_masks": np.ones((4, 3), "f4")}
    played = OnnxGraph(Path("after.onnx").read_bytes())(feed)
    assert played["deterministic_discrete_actions"].ravel().tolist() == [0, 2, 2, 0]
    assert (played["deterministic_continuous_actions"].ravel() * [-1, 1, 1, -1] > 0.5).all()
    assert learning.stats.drift > 0.7
    assert learning.stats.rolled_back == 0
