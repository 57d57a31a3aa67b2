"""MA-POCA: who is in a group when, what each action is credited with, and the critic."""

import itertools

import jax
import numpy as np
import pytest
from formulas import functions_for
from helpers import RUN, make_settings, make_spec, read_curves, score, train
from tiny_games import recall, recall_config, tiny_config

from playsmith.envs.opening import open_environment
from playsmith.evaluation.model_source import ModelSource
from playsmith.evaluation.players import play
from playsmith.experience.groups import Groups
from playsmith.experience.rollout import Rollout

POCA = {"trainer_type": "poca"}


def random_history(rng, together):
    """Rows of agents in three groups and in none, who are born, decide, die and time out."""
    rows, alive, episodes = [], {}, itertools.count()
    for tick in range(0, 80, 2):
        for agent in range(8):
            row = {"group": agent % 4, "own_reward": rng.normal(), "terminated": False}
            row["reward"] = row["own_reward"] + tick * bool(row["group"])
            if agent in alive and rng.random() < 0.2:
                episode, step = alive.pop(agent)
                ending = {"terminated": rng.random() < 0.8, "tick": tick}
                rows.append(row | ending | {"episode": episode, "step": step})
            if rng.random() < (1 if together and agent in alive else 0.5):
                episode, step = alive.get(agent) or (next(episodes), 0)
                rows.append(row | {"tick": tick + 1, "episode": episode, "step": step})
                alive[agent] = episode, step + 1
    rows.sort(key=lambda row: (row["episode"], row["step"]))
    return rows, [episode for episode, _ in alive.values()]


@pytest.mark.parametrize("seed", range(12))
def test_members_and_returns_match_a_slow_reference(seed):
    rng = np.random.default_rng(seed)
    rows, still_open = random_history(rng, together=seed % 2)
    rollout = Rollout({name: np.array([row[name] for row in rows]) for name in rows[0]})
    groups, goes_on = Groups(rollout, np.array(still_open)), rollout.has_next
    value = rng.normal(size=len(groups.members))[groups.moment]

    def mates(i):
        key = "group" if rows[i]["group"] else "episode"
        return [j for j, row in enumerate(rows) if row[key] == rows[i][key]]

    def members(i):
        def until(j):
            if goes_on[j]:
                return rows[j + 1]["tick"]
            return (
                999
                if rows[j]["episode"] in still_open
                else rows[j]["tick"] + 1 - rows[j]["terminated"]
            )

        return [j for j in mates(i) if rows[j]["tick"] <= rows[i]["tick"] < until(j)]

    def earned(i):
        span = range(rows[i]["tick"] + 1, (rows[i + 1]["tick"] | 1) + 1)
        own = sum(
            rows[j]["own_reward"] for j in mates(i) if rows[j]["tick"] in span and rows[j]["step"]
        )
        return own + rows[i + 1]["reward"] - rows[i + 1]["own_reward"]

    def worth(i):
        if not goes_on[i]:
            return value[i]
        if not rows[i + 1]["terminated"]:
            return earned(i) + 0.9 * (0.3 * value[i + 1] + 0.7 * worth(i + 1))
        for survivor in members(i + 1):
            same_step = goes_on[survivor] and rows[survivor]["tick"] <= rows[i]["tick"]
            return worth(survivor) if same_step else earned(i) + 0.9 * worth(survivor)
        return earned(i)

    for i in range(len(rows)):
        assert [j for j in groups.members[groups.moment[i]] if j >= 0] == members(i)
    acted = np.flatnonzero(goes_on)
    np.testing.assert_allclose(groups.earned()[acted], [earned(i) for i in acted], atol=1e-9)
    returns = groups.returns(
        groups.earned(), value, gamma=0.9, lambd=0.7, horizon=99, episodic=True
    )
    np.testing.assert_allclose(returns[acted], [worth(i) for i in acted], atol=1e-9)


def test_a_death_belongs_to_the_group_that_it_left_and_takes_the_return_of_the_first_row():
    """Unity gives a dead member's last row no group. Its survivor stands in row 0."""
    columns = {
        "episode": [0, 0, 1, 1],
        "step": [0, 1, 0, 1],
        "tick": [1, 6, 1, 2],
        "terminated": [False, True, False, True],
        "reward": [0, 8, 0, 0],
        "own_reward": [0] * 4,
        "group": [1, 0, 1, 0],
    }
    groups = Groups(Rollout({name: np.array(x) for name, x in columns.items()}), np.zeros(0))
    returns = groups.returns(
        groups.earned(), np.zeros(4), gamma=0.5, lambd=1, horizon=9, episodic=True
    )
    assert returns[[0, 2]].tolist() == [8, 8]


def test_a_member_that_dies_early_is_credited_with_what_its_group_earns_later():
    columns = {
        "episode": [0, 0, 1, 1, 1, 1],
        "step": [0, 1, 0, 1, 2, 3],
        "tick": [1, 2, 1, 3, 5, 6],
        "terminated": [False, True, False, False, False, True],
        "reward": [0, 0, 0, 0, 0, 8],
        "own_reward": [0] * 6,
        "group": [1] * 6,
    }
    groups = Groups(Rollout({name: np.array(x) for name, x in columns.items()}), np.zeros(0))
    returns = groups.returns(
        groups.earned(), np.zeros(6), gamma=0.5, lambd=1, horizon=9, episodic=True
    )
    assert returns[[0, 2, 3, 4]].tolist() == [2, 2, 4, 8]


def test_the_critic_ignores_order_padding_and_a_member_s_own_action():
    rng = np.random.default_rng(0)
    critic = functions_for(
        "group_critic", make_spec(), make_settings(tiny_config(1, memory=True, trainer=POCA))
    )
    state, judge = critic.init(rng), jax.jit(critic.evaluate)

    def group():
        floats = {"obs_0": 3, "memory": 16, "continuous": 2}
        arrays = {name: rng.normal(size=(1, 4, size)) for name, size in floats.items()}
        return arrays | {
            "discrete": rng.integers(2, size=(1, 4, 2)),
            "present": np.array([[1.0, 1, 1, 0]]),
        }

    inputs, other, order = group(), group(), [2, 3, 0, 1]
    before = judge(state, inputs)
    shuffled = judge(state, {name: x[:, order] for name, x in inputs.items()})
    np.testing.assert_allclose(shuffled["value"], before["value"], atol=1e-6)
    np.testing.assert_allclose(shuffled["baseline"], before["baseline"][:, order], atol=1e-6)

    for names, member, changed in [
        (["continuous"], 0, [False, True, True]),
        (["discrete"], 1, [True, False, True]),
        (["obs_0", "memory", "continuous"], 3, [False] * 3),
    ]:
        edited = {name: x.copy() for name, x in inputs.items()}
        for name in names:
            edited[name][0, member] = (
                1 - inputs[name][0, member] if name == "discrete" else other[name][0, member]
            )
        after = judge(state, edited)
        assert (after["value"] == before["value"]).all()
        assert (after["baseline"] != before["baseline"])[0, :3, 0].tolist() == changed


def share_of_wins(model, steps=300):
    with open_environment("game:escape") as game:
        for _ in itertools.islice(
            play(game, ModelSource(str(model)).players(game, 1, False), 1), steps
        ):
            pass
        return game.take_stats()["Escape/Won"].value


def test_poca_learns_to_give_a_member_up(caplog):
    assert share_of_wins("random") < 0.1 < 0.99 < share_of_wins("heuristic")
    assert share_of_wins(train("escape", None, max_steps=50_000, run_id="ppo").folder) > 0.9
    tags = {"Environment/Group Cumulative Reward", "Losses/Baseline Loss"}
    assert (read_curves(RUN / "Escape").keys() >= tags, caplog.text) == (True, "")


def test_group_rewards_under_another_trainer_name_the_setting(caplog):
    train(tiny_config(8000), "game:escape")
    assert caplog.text.count("Set trainer_type to poca") == 1


def test_poca_learns_hybrid_masked_actions_with_memory():
    def pairs():
        game = recall()
        game.group(*game.agents[:2])  # the others are on their own
        return game

    assert score(train(recall_config(6000, trainer=POCA), pairs).folder, pairs) > 0.9
