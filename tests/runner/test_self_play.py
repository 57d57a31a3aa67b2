"""Rivals, ratings and curricula."""

import json
import re
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from helpers import RUN, read_curves, score, train
from tiny_games import Game, Scripted, dqn_config, sac_config, tiny_config, vault, vault_config

from playsmith import PlaysmithError
from playsmith.config import load_config
from playsmith.envs.opening import open_environment
from playsmith.evaluation.matches import wilson_interval
from playsmith.results.folder import RunFolder
from playsmith.settings.parameters import Gaussian, MultiRange, ParameterStore, Uniform
from playsmith.steps import Actions

PLAY = {"self_play": {"save_steps": 200, "team_change": 400, "swap_steps": 50, "window": 3}}


class Duel(Game):
    """Each side is shown a sign of its own. Naming it beats not naming it."""

    def __init__(self, behaviors=("Duel", "Duel")):
        def see(agent):
            agent.sign = int(self.rng.integers(2))
            return [2 * agent.sign - 1]

        def do(agent, action):
            agent.right = int(action.discrete[0] == agent.sign)

        sides = list(enumerate(behaviors)) * 4
        super().__init__(*(Scripted(see, do, behavior=name, team=team) for team, name in sides))

    def simulate(self):
        for pair in zip(self.agents[::2], self.agents[1::2], strict=True):
            for agent, rival in pair, pair[::-1]:
                agent.add_reward(agent.right - rival.right)
                agent.end_episode()


def uneven():
    return Duel(("Cat", "Mouse"))


def match(cli, *arguments):
    return json.loads(cli("eval", *arguments, "--episodes", 400, "--json")[1])


def test_a_policy_overtakes_its_snapshots(cli):
    train(tiny_config(2000, learning_rate=5e-3, trainer=PLAY), "python:test_self_play:Duel")
    rivalry = RunFolder(RUN).read_checkpoint()["league"]["rivalries"]["Duel"]
    assert (len(rivalry["snapshots"]), rivalry["teams"]) == (3, [0, 1])
    assert read_curves(RUN / "Duel")["Self-play/ELO"][2000] > 1205
    result = match(cli, RUN, "--against", RUN / "Duel/Duel-0.onnx")
    assert result["wins"] + result["draws"] + result["losses"] == 400
    assert result["interval"][0] < 0.75 < result["interval"][1]
    assert [side["losses"] < 10 < side["wins"] for side in result["sides"]] == [True, True]


def test_uneven_teams_take_turns_with_different_algorithms(cli):
    kinds = {"Cat": sac_config(1500, trainer=PLAY), "Mouse": dqn_config(900, trainer=PLAY)}
    config = {"behaviors": {name: each["default_settings"] for name, each in kinds.items()}}
    assert train(config, "python:test_self_play:uneven").steps == {"Cat": 1500, "Mouse": 900}
    result = match(cli, RUN, "--against", "random", "--deterministic")
    assert [(side["losses"], side["wins"] > 70) for side in result["sides"]] == [(0, True)] * 2


@pytest.mark.parametrize("grouped", [False, True])
def test_elo_moves_by_the_result_less_what_was_expected(grouped):
    class Rigged(Duel):
        def on_reset(self):
            for team in range(2 * grouped):  # which ends and begins again in one step
                self.group(*self.agents[team::2])

        def simulate(self):
            for index, agent in enumerate(self.agents):  # whose teams alternate
                agent.add_reward(-1 if index % 2 else 1)
                agent.end_episode()

    play = {"self_play": {"play_against_latest_model_ratio": 0}}
    train(tiny_config(40, trainer=play), Rigged)
    ours = theirs = 1200
    for _ in range(40):
        gain = 1 - 1 / (1 + 10 ** ((theirs - ours) / 400))
        ours, theirs = ours + gain, theirs - gain
    assert json.loads(RunFolder(RUN).status.read_text())["Duel"]["elo"] == pytest.approx(ours)


@pytest.mark.parametrize(
    ("game", "trainer"), [("pong", PLAY), ("escape", {"trainer_type": "poca"})]
)
def test_a_resumed_run_equals_an_uninterrupted_one(game, trainer):
    config = tiny_config(1, trainer=trainer)
    whole = train(config, f"game:{game}", run_id="whole", max_steps=1500)
    for steps in 400, 700, 1500:
        resumed = train(config, f"game:{game}", max_steps=steps, resume=steps > 400)
    assert [p.read_bytes() for p in resumed.models.values()] == [
        p.read_bytes() for p in whole.models.values()
    ]
    ours, theirs = (RunFolder(each.folder).read_checkpoint()["league"] for each in (resumed, whole))
    np.testing.assert_equal(ours, theirs)


def test_a_match_counts_a_group_s_game_once_and_not_those_who_fall_early(cli):
    result = match(cli, "random", "--against", "random", "--env", "python:test_self_play:Squads")
    assert [(side["wins"], side["losses"]) for side in result["sides"]] == [(100, 100)] * 2


class Squads(Game):
    """The first member of each squad falls with a loss. The squads then win in turn."""

    def __init__(self):
        super().__init__(*(Scripted(do=lambda *_: None, team=n // 3) for n in range(6)))
        self.squads = [self.group(*self.agents[:3]), self.group(*self.agents[3:])]

    def simulate(self):
        super().simulate()
        for team, squad in enumerate(self.squads):
            if self.steps_taken % 2:
                self.agents[3 * team].add_reward(-5)
                self.agents[3 * team].end_episode()
            else:
                squad.add_reward(1 if self.steps_taken // 2 % 2 == team else -1)
                squad.end_episode()


@pytest.mark.parametrize("rival", ["Scripted", "Rival"])
def test_a_team_may_appear_late_and_then_takes_its_turns(rival, caplog):
    class Late(Game):
        def simulate(self):
            super().simulate()
            if self.steps_taken == 150:
                self.add(Scripted(behavior=rival, team=1, max_steps=5))

    result = train(tiny_config(600, trainer=PLAY), lambda: Late(Scripted(max_steps=5)))
    assert result.steps == {"Scripted": 600, rival: 600}
    league = RunFolder(RUN).read_checkpoint()["league"]
    assert (1 in league["rivalries"][rival]["teams"], league["team"]) == (True, 1)
    assert caplog.text.count("learns alone") == 1


def test_one_team_is_warned_of_in_training_and_refused_in_a_match(cli, caplog):
    train(tiny_config(20, trainer=PLAY), lambda: Game(Scripted(max_steps=5)))
    assert "every agent that has self_play is on team 0" in caplog.text
    assert "two teams" in cli("eval", "random", "--against", "random", "--env", "game:ball")[2]


def test_the_interval_is_wilson_s():
    assert wilson_interval(0.5, 100) == pytest.approx((0.4038, 0.5962), abs=1e-4)
    assert wilson_interval(1, 10) == pytest.approx((0.7225, 1), abs=1e-4)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("name", ["pettingzoo.classic.tictactoe_v3", "classic/tictactoe-v3"])
def test_turns_bring_masks_teams_and_both_endings(name):
    game = open_environment(f"pettingzoo:{name}")
    steps = game.reset(0, {})["player"]
    for turn, square in enumerate([0, 3, 1, 4, 2]):
        assert (steps.decisions.team.tolist(), steps.decisions.mask.sum()) == ([turn % 2], 9 - turn)
        steps = game.step({"player": Actions(np.zeros((1, 0)), np.array([[square]]))})["player"]
    assert dict(zip(steps.terminals.team, steps.terminals.reward, strict=True)) == {0: 1, 1: -1}
    assert steps.decisions.mask.all()


def test_samplers_follow_their_distributions():
    parameters = ParameterStore()
    samplers = {
        "u": Uniform(-1, 1, 3),
        "g": Gaussian(-1, 5, 2),
        "m": MultiRange(-1, ((0, 1), (7, 10))),
    }
    parameters.configure(samplers, seed=0)
    u, g, m = (np.array([parameters.draw(name) for _ in range(4000)]) for name in samplers)
    figures = [u.min(), u.max(), g.mean(), g.std(), (m > 1).mean(), ((m > 1) & (m < 7)).sum()]
    np.testing.assert_allclose(figures, [1, 3, 5, 2, 0.75, 0], atol=0.08)


def lessons(*values, **criteria):
    each = [{"value": value, "completion_criteria": criteria} for value in values]
    return {"environment_parameters": {"level": {"curriculum": each}}}


def test_lessons_advance_under_self_play_and_a_resume_starts_in_the_saved_one():
    class Levelled(Duel):
        def on_reset(self):
            seen.append(self.parameters["level"])

    seen = []
    criteria = {
        "behavior": "Duel",
        "threshold": -2,
        "min_lesson_length": 100,
        "require_reset": True,
    }
    config = tiny_config(250, trainer=PLAY) | lessons(0, 1, 2, 3, **criteria)
    train(config, Levelled)
    train(config, Levelled, resume=True, max_steps=290)
    assert seen == [0, 1, 2, 2]
    assert read_curves(RUN / "Duel")["Environment/Lesson Number/level"][292] == 2


def test_gymnasium_gets_its_parameters_as_reset_options():
    class Noting(gymnasium.Wrapper):
        def reset(self, *, seed=None, options=None):
            seen.append(options["level"])
            return super().reset(seed=seed)

    seen, uniform = (
        [],
        {"sampler_type": "uniform", "sampler_parameters": {"min_value": 5, "max_value": 6}},
    )
    config = tiny_config(400) | lessons(
        1, uniform, behavior="CartPole-v1", measure="progress", threshold=0.5
    )
    train(config, lambda: Noting(gymnasium.make("CartPole-v1")))
    first = seen.count(1)
    assert seen[:first] == [1] * first
    assert (first > 2, len(set(seen[first:])) > 2, {int(x) for x in seen[first:]}) == (
        True,
        True,
        {5},
    )


def test_a_curriculum_solves_what_direct_training_does_not():
    """`test_a_sparse_reward_is_found_only_with_an_aid` shows the other half."""
    assert score(train(vault_config("lessons"), vault).models["Vault"], vault, 40) > 0.9


class Levelled(Scripted):
    """Its episodes pay 1 a step if they began on level 0, and nothing on any other."""

    def on_episode_begin(self):
        self.level = self.academy.parameters["level"]

    def act(self, action):
        self.add_reward(float(self.level == 0))


class Levels(Game):
    def __init__(self, **options):
        super().__init__(*(Levelled(**{"max_steps": 5} | options) for _ in range(8)))


def lesson_reached(folder=RUN):
    return RunFolder(folder).read_checkpoint()["curriculum"]["lessons"]["level"]


THREE_LEVELS = lessons(0, 1, 2, behavior="Scripted", threshold=0.5, min_lesson_length=4)


class SlowLevels(Levels):
    """As in Unity, an episode begins some steps before its first decision."""

    def __init__(self):
        super().__init__(decision_period=None)

    def simulate(self):
        for agent in self.agents:
            if agent.episode_steps == 2:
                agent.request_decision()


@pytest.mark.parametrize("game", [Levels, SlowLevels])
def test_episodes_begun_in_one_lesson_do_not_pass_the_next(game):
    train(tiny_config(200) | THREE_LEVELS, game)
    assert lesson_reached() == 1


@pytest.mark.parametrize("named", ["Scripted", "Other"])
def test_episodes_begun_in_one_lesson_are_not_scored_in_the_next(named):
    def game():
        agents = (Levelled(max_steps=n) for n in (2, 3, 9))
        return Game(*agents, Scripted(behavior="Other", max_steps=2))

    config = tiny_config(150, trainer={"summary_freq": 90})
    train(config | lessons(0, 1, behavior=named, threshold=-1), game)
    assert json.loads(RunFolder(RUN).status.read_text())["Scripted"]["best"]["score"] == 0


def test_a_resumed_run_knows_which_episodes_began_in_an_earlier_lesson():
    class Saving(Levels):
        def save_state(self):
            return {"levels": [agent.level for agent in self.agents]}

        def load_state(self, state):
            for agent, level in zip(self.agents, state["levels"], strict=True):
                agent.level = level

    train(tiny_config(56) | THREE_LEVELS, Saving)
    assert lesson_reached() == 1
    train(None, Saving, resume=True, max_steps=200)
    assert lesson_reached() == 1


@pytest.mark.parametrize(("require_reset", "steps"), [(True, 80), (False, 120)])
def test_the_first_episodes_of_a_lesson_count(require_reset, steps):
    criteria = {"threshold": -1, "min_lesson_length": 8, "require_reset": require_reset}
    train(tiny_config(steps) | lessons(0, 1, 2, behavior="Scripted", **criteria), Levels)
    assert lesson_reached() == 2


def test_a_behavior_that_a_lesson_names_may_appear_late():
    class Late(Game):
        def simulate(self):
            super().simulate()
            if self.steps_taken == 150:
                self.add(Scripted(behavior="Boss", max_steps=5))

    train(tiny_config(200) | lessons(0, 1, behavior="Boss"), lambda: Late(Scripted(max_steps=5)))
    assert lesson_reached() == 1


def test_a_lesson_that_names_an_unknown_behavior_is_refused_if_it_cannot_appear(caplog):
    config = tiny_config(20) | lessons(0, 1, behavior="Halway")
    message = "completion_criteria names the behavior 'Halway'.*Did you mean 'Hallway'"
    train(config, "game:hallway")
    assert re.search(message, caplog.text)
    config["behaviors"] = {"Hallway": config.pop("default_settings")}
    load_config(config)
    assert "`train` will refuse it" in caplog.text
    with pytest.raises(PlaysmithError, match=message):
        train(config, "game:hallway", run_id="other")
    assert not Path("results/other").exists()
