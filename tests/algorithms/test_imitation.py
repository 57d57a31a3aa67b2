"""Cloning, the learned reward signals, and teaching inside the game."""

import json
import math
from itertools import islice
from pathlib import Path

import jax
import numpy as np
import pytest
from formulas import functions_for
from helpers import (
    RUN,
    bundle,
    make_settings,
    make_spec,
    random_minibatch,
    read_curves,
    score,
    train,
)
from tiny_games import (
    VAULT_EPISODES,
    Game,
    Markers,
    Scripted,
    Vault,
    chance_of_opening,
    sac_config,
    tiny_config,
    vault,
    vault_config,
)

from playsmith import Action
from playsmith.algorithms.cloning import Cloning
from playsmith.config.yaml_file import dump_yaml
from playsmith.experience.layouts import cloning_layouts
from playsmith.experience.rollout import Rollout
from playsmith.tools.clone import hold_out

SPEC = make_spec((3,), 2, (3, 2))


@pytest.mark.parametrize("config", [tiny_config, sac_config])
def test_the_cloning_loss_is_the_sum_of_both_halves(config):
    rng = np.random.default_rng(0)
    other = functions_for("", SPEC, make_settings(config(1)))
    cloning = Cloning.beside(other, cloning_layouts(SPEC, other.network, 20))
    state = {name: np.float32(rng.normal(0, 0.3, x.shape)) for name, x in cloning.init(rng).items()}
    batch = random_minibatch(rng, cloning)
    batch["valid"][::4] = 0

    def dense(name, x):
        return x @ state[f"model.actor.{name}.weight"] + state[f"model.actor.{name}.bias"]

    losses = []
    for row in np.flatnonzero(batch["valid"]):
        x = dense("body.layers.0", np.float64(batch["obs_0"][row]))
        x /= 1 + np.exp(-x)
        mean, weights = (
            dense("head.mean", x),
            np.exp(dense("head.logits", x)) * batch["action_masks"][row],
        )
        played = np.tanh(mean) if config is sac_config else mean / 3
        chosen = zip(SPEC.actions.branch_slices, batch["discrete"][row], strict=True)
        surprises = [-math.log(weights[part][c] / weights[part].sum()) for part, c in chosen]
        losses.append(np.mean((played - batch["continuous"][row]) ** 2) + np.mean(surprises))
    loss, _ = jax.jit(cloning.loss)(cloning.model(state), None, batch)
    assert float(loss) == pytest.approx(np.mean(losses), rel=1e-4)


def test_each_learned_reward_follows_its_formula():
    network = {"network_settings": {"hidden_units": 8, "num_layers": 1}}
    signals = {
        "curiosity": {"strength": 0.5},
        "rnd": {},
        "gail": {"demo_path": "x", "use_actions": True},
    }
    config = tiny_config(
        1, trainer={"reward_signals": {n: s | network for n, s in signals.items()}}
    )
    rng, settings = np.random.default_rng(0), make_settings(config)
    models = functions_for("rewards", SPEC, settings)
    state, batch = models.init(rng), random_minibatch(rng, models)
    assert not np.any(list(jax.jit(models.evaluate)(state, batch).values()))  # until it is trained
    state |= {name: np.float32(1) for name in state if name.endswith("count")}

    def dense(name, x):
        return x @ state[f"{name}.weight"] + state[f"{name}.bias"]

    def hidden(name, *parts):
        x = dense(name, np.hstack(parts))
        return x / (1 + np.exp(-x))

    now, later, (first, second) = batch["obs_0"], batch["next_obs_0"], batch["discrete"].T
    action = np.hstack([batch["continuous"], np.eye(3)[first], np.eye(2)[second]])
    features = [hidden("curiosity.model.body.layers.0", each) for each in (now, later)]
    foreseen = dense(
        "curiosity.model.forward_out", hidden("curiosity.model.forward_hidden", features[0], action)
    )
    gap = hidden("rnd.model.student.layers.0", later) - hidden("rnd.model.frozen.layers.0", later)
    logit = dense(
        "gail.model.head", hidden("gail.model.layers.0", now, action, batch["done"][:, None])
    )
    expected = {
        "curiosity": np.minimum(2, ((foreseen - features[1]) ** 2).sum(axis=1) / 2),
        "rnd": (gap**2).sum(axis=1),
        "gail": -np.log(1 - 1 / (1 + np.exp(-logit[:, 0]))),
    }
    assert expected["curiosity"].min() < expected["curiosity"].max() == 2
    for name, paid in jax.jit(models.evaluate)(state, batch).items():
        np.testing.assert_allclose(paid, expected[name], rtol=1e-4, atol=1e-6)


class Mime(Scripted):
    """Its expert's two halves follow two different signs. Each half that is right pays a half."""

    def __init__(self):
        super().__init__(observations=2, continuous_actions=1, behavior="Mime", max_steps=4)

    def observe(self):
        self.signs = self.academy.rng.choice([-1, 1], 2)
        return self.signs

    def heuristic(self, observation):
        return Action([0.6 * observation[0]], [observation[1] > 0])

    def act(self, action):
        near = abs(action.continuous[0] - 0.6 * self.signs[0]) < 0.45
        self.add_reward((int(near) + int(action.discrete[0] == (self.signs[1] > 0))) / 8)


def mimes():
    return Game(*(Mime() for _ in range(8)))


def cued():
    return Game(*(Markers("hybrid", shown_for=2, max_steps=30) for _ in range(4)))


def record(cli, game, episodes, out="shown.demo"):
    assert cli("record", "--env", game, "--episodes", episodes, "--seed", 0, "--out", out)[0] == 0


@pytest.mark.parametrize(
    ("config", "vail"), [(tiny_config, False), (tiny_config, True), (sac_config, False)]
)
def test_gail_alone_learns_both_halves_from_less_than_a_batch(cli, config, vail):
    record(cli, "python:test_imitation:mimes", 8)
    gail = {"demo_path": "shown.demo", "use_actions": True, "use_vail": vail, "gamma": 0.5}
    gail |= {"learning_rate": 3e-3, "network_settings": {"hidden_units": 32}}
    train(config(4000, learning_rate=3e-3, trainer={"reward_signals": {"gail": gail}}), mimes)
    assert score(RUN, mimes, deterministic=True) > 0.95
    curves = read_curves(RUN / "Mime")
    assert curves["Policy/GAIL Expert Estimate"][4000] > curves["Policy/GAIL Policy Estimate"][4000]
    assert ("Losses/GAIL KL Loss" in curves, curves["Policy/Gail Reward"][4000] > 0) == (vail, True)


SHORT = {"memory": {"memory_size": 16, "sequence_length": 3}}  # so a cue must cross sequences


@pytest.mark.parametrize("config", [tiny_config, sac_config])
@pytest.mark.slow
def test_cloning_beside_an_algorithm_needs_no_reward(cli, config):
    record(cli, "python:test_imitation:cued", 12)
    trainer = {
        "behavioral_cloning": {"demo_path": ".", "strength": 10, "samples_per_update": 64},
        "reward_signals": {"extrinsic": {"strength": 0}, "rnd": {"strength": 0}},
    }
    settings = config(1200, network=SHORT, trainer=trainer, learning_rate=1e-3)
    whole = train(settings, "python:test_imitation:cued")
    assert score(whole.folder, cued, deterministic=True) > 0.9


def test_clone_writes_a_run_that_everything_accepts(cli):
    record(cli, game := "python:test_imitation:cued", 20)
    config = tiny_config(1, network=SHORT, learning_rate=0.01)
    Path("net.yaml").write_text(dump_yaml(config))
    report = json.loads(
        cli("clone", "shown.demo", "--out", "copy", "--config", "net.yaml", "--json")[1]
    )
    (branch,), error = report["Markers"]["branches"], report["Markers"]["continuous"]
    assert (report["Markers"]["trained_on"], report["Markers"]["held_out"]) == (80, 20)
    assert branch["accuracy"] == 1 > branch["baseline"]
    assert error["squared_error"] < 0.01 < 0.5 < error["baseline"]
    assert cli("clone", "shown.demo", "--out", "copy")[0] == 2
    assert score("copy", cued) > 0.9
    assert score(train(config, game, initialize_from="copy").folder, cued) > 0.9
    teaching = {
        "default_settings": {
            "trainer_type": "cloning",
            "network_settings": config["default_settings"]["network_settings"],
        }
    }
    assert score(bundle(teaching, cued, run=Path("copy")), cued) > 0.9


@pytest.mark.parametrize("lengths", [[50], [90, 3], [10] * 10, [5, 30, 12, 9, 20]])
def test_whole_episodes_are_held_out_or_else_a_tail(lengths):
    episode = np.repeat(np.arange(len(lengths)), lengths)
    rollout = Rollout({"episode": episode, "step": np.concatenate([*map(np.arange, lengths)])})
    held = hold_out(rollout, np.random.default_rng(0))
    assert 0.1 <= held.mean() <= 0.6
    if len(lengths) > 2:
        assert not set(episode[held]) & set(episode[~held])
    else:
        assert (np.diff(held.astype(int)) >= 0).all()


def test_chance_does_not_open_the_vault():
    """The exact figure, checked against counting and against random play on a shorter code."""
    digits, miss = len(Vault.CODE), 1 - 1 / Vault.BUTTONS
    # The code is pressed from the start, or after a miss. Twice in one episode is too rare to see.
    counted = (1 + (Vault.STEPS - digits) * miss) / Vault.BUTTONS**digits
    assert chance_of_opening() == pytest.approx(counted, rel=1e-6, abs=0)
    assert chance_of_opening(episodes=VAULT_EPISODES) < 1e-5

    def short():
        game = vault()
        game.parameters.update(digits=3)
        return game

    assert score("random", short, 800) == pytest.approx(chance_of_opening(3), abs=0.06)


@pytest.mark.parametrize("aid", [None, "cloning", "curiosity", "rnd"])
@pytest.mark.slow
def test_a_sparse_reward_is_found_only_with_an_aid(cli, aid):
    """On three seeds of four, with an aid and without. `benchmarks/imitation.py` tries twenty."""
    record(cli, "python:tiny_games:vault", 3, "vault.demo")
    runs = (train(vault_config(aid), vault, seed=seed, force=True) for seed in range(4))
    scores = (score(run.models["Vault"], vault, 32) for run in runs)
    expected = (each for each in scores if (each > 0.9 if aid else each == 0))
    assert len(list(islice(expected, 3))) == 3


@pytest.mark.parametrize(("game", "memory"), [(mimes, False), (cued, True)])
def test_agents_learn_from_one_that_is_being_played(game, memory):
    options = {"buffer_size": 2000, "learning_rate": 3e-3, "batch_size": 32}
    network = {"memory": {"memory_size": 16, "sequence_length": 8}} if memory else {}
    config = tiny_config(1, network=network, trainer={"trainer_type": "cloning"}, **options)
    world = game()
    world.reset(seed=0)
    teacher, learning = (
        world.agents[0],
        world.learn(world.agents[0].behavior, bundle(config, game), budget_ms=None),
    )

    def play(steps):
        for _ in range(steps):
            world.step()
        return learning.stats

    assert play(50).updates == 0  # the agents' own decisions teach nothing
    teacher.teaching = True
    updates = play(300).updates
    teacher.teaching = False
    assert (play(150).mean_reward > 0.9, learning.stats.updates) == (True, updates)
    teacher.teaching = True
    assert play(1).updates == updates + 2  # and even a single correction does
