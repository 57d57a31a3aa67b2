"""The Academy as a game's own loop and as a trainer see it."""

import copy
import math

import numpy as np
import pytest
from helpers import train
from tiny_games import Game, Markers, Scripted, tiny_config

from playsmith import Academy, Action, Agent, PlaysmithError, RaySensor
from playsmith.envs.academy import AcademyEnvironment
from playsmith.steps import Actions


def drive(academy, steps, parameters=None):
    """What a trainer sees, as (step, kind, agent, observation, reward). It answers step % 2."""
    environment, log = AcademyEnvironment(academy), []
    result = environment.reset(0, parameters or {})
    for step in range(steps):
        actions = {}
        for behavior, (decisions, terminals) in result.items():
            kinds = np.where(terminals.truncated, "truncated", "terminated").tolist()
            for batch, names in (
                (terminals, kinds),
                (decisions, ["decision"] * len(decisions.agent)),
            ):
                columns = (
                    batch.agent.tolist(),
                    batch.observations[0].tolist(),
                    batch.reward.tolist(),
                )
                log += [(step, *row) for row in zip(names, *columns, strict=True)]
            count = len(decisions.agent)
            actions[behavior] = Actions(np.zeros((count, 0)), np.full((count, 1), step % 2))
        result = environment.step(actions)
    return log


def count_steps(agent):
    return [agent.episode_steps]


def test_the_step_limit_truncates_with_the_last_observation_and_restarts():
    assert drive(Game(Scripted(count_steps, max_steps=2)), 4) == [
        (0, "decision", 0, [0], 0),
        (1, "decision", 0, [1], 1),
        (2, "truncated", 0, [2], 1),
        (2, "decision", 0, [0], 0),
        (3, "decision", 0, [1], 1),
    ]


def test_an_ending_beats_the_step_limit_and_keeps_later_rewards_of_its_step():
    def finish(agent, action):
        agent.end_episode()
        agent.add_reward(5)

    log = drive(Game(Scripted(do=finish, max_steps=1)), 2)
    assert log[1] == (1, "terminated", 0, [1], 5)


def test_an_interruption_truncates():
    log = drive(Game(Scripted(do=lambda agent, action: agent.interrupt_episode())), 2)
    assert log[1][1] == "truncated"


def test_between_decisions_the_action_repeats_and_rewards_add_up():
    done = []

    def do(agent, action):
        done.append(int(action.discrete[0]))
        agent.add_reward(1)

    log = drive(Game(Scripted(do=do, decision_period=3)), 7)
    assert [(step, reward) for step, *_, reward in log] == [(0, 0), (3, 3), (6, 3)]
    assert done == [0, 0, 0, 1, 1, 1, 0]


def test_on_request_an_agent_decides_and_acts_once():
    agent = Scripted(decision_period=None)

    class Turns(Game):
        def simulate(self):
            super().simulate()
            if self.steps_taken in (2, 5):
                agent.request_decision()

    assert drive(Turns(agent), 8) == [(2, "decision", 0, [1], 0), (5, "decision", 0, [1], 1)]
    assert agent.episode_reward == 2


@pytest.mark.parametrize("ending", ["end_episode", "interrupt_episode", "limit", "reset"])
def test_a_request_ends_with_its_episode(ending):
    def do(agent, action):
        agent.request_decision()
        getattr(agent, ending, lambda: None)()

    agent = Scripted(do=do, decision_period=None, max_steps=1 if ending == "limit" else None)
    game = Game(agent)
    agent.request_decision()  # before the first step, so it stands
    if ending == "reset":
        assert len(drive(game, 1)) == 1
        assert drive(game, 3) == []
    else:
        assert [row[1] == "decision" for row in drive(game, 4)] == [True, False]


def test_a_request_after_an_ending_is_for_the_next_episode():
    def do(agent, action):
        agent.end_episode()
        agent.request_decision()

    agent = Scripted(do=do, decision_period=None, max_steps=1)
    game = Game(agent)
    agent.request_decision()
    assert [row[0] for row in drive(game, 3) if row[1] == "decision"] == [0, 1, 2]


@pytest.mark.parametrize("leaves", [False, True])
@pytest.mark.parametrize(
    ("body", "last"), [([8], [3, 8]), (None, [0, 3]), ([math.nan], [0, 3]), ([], [0, 3])]
)
def test_a_true_ending_shows_the_end_unless_the_agent_cannot_observe(leaves, body, last):
    def die(agent, action):
        agent.body = body
        agent.academy.remove(agent) if leaves else agent.end_episode()

    agent = Scripted(lambda agent: agent.body[:], die, stack=2)
    agent.on_episode_begin = lambda: setattr(agent, "body", [3])
    assert drive(Game(agent), 2)[1] == (1, "terminated", 0, last, 0)


def test_stacks_run_oldest_first_and_start_from_zeros():
    log = drive(
        Game(Scripted(lambda a: [a.episode_steps + 1, 9], observations=2, stack=2, max_steps=2)), 3
    )
    assert [row[3] for row in log] == [[0, 0, 1, 9], [1, 9, 2, 9], [2, 9, 3, 9], [0, 0, 1, 9]]


def test_agents_join_and_leave():
    first, second = Scripted(), Scripted(behavior="Late")

    class Coming(Game):
        def simulate(self):
            super().simulate()
            if self.steps_taken == 1:
                self.add(second)
                self.remove(self.add(Scripted()))  # gone before its first decision
            if self.steps_taken == 2:
                self.remove(first)
                first.add_reward(-3)
            if self.steps_taken == 3:
                self.add(first)

    game = Coming(first)
    assert [row[:3] + row[4:] for row in drive(game, 4)] == [
        (0, "decision", 0, 0),
        (1, "decision", 0, 1),
        (1, "decision", 1, 0),
        (2, "terminated", 0, -2),
        (2, "decision", 1, 1),
        (3, "decision", 3, 0),
        (3, "decision", 1, 1),
    ]
    assert game.agents == [second, first]


def test_an_agent_that_ends_while_observing_does_not_act():
    def see(agent):
        agent.end_episode()
        return [7]

    log = drive(Game(Scripted(see, do=lambda *_: pytest.fail("it acted"))), 2)
    assert [row[1] for row in log] == ["decision", "terminated", "decision"]


def test_parameters_reach_the_game_and_statistics_leave_it():
    def do(agent, action):
        for how in "mean", "sum", "last":
            agent.academy.record_stat(how, agent.episode_steps, how)

    game = Game(Scripted(lambda agent: [agent.academy.parameters["wind"]], do))
    assert drive(game, 4, {"wind": 2.5})[0][3] == [2.5]
    stats = AcademyEnvironment(game).take_stats()
    assert {name: each.value for name, each in stats.items()} == {"mean": 1.5, "sum": 6, "last": 3}


def test_a_games_own_loop_plays_the_heuristic_and_then_an_exported_policy():
    def rewards(model, seed=0):
        agent, game = Markers("hybrid"), Game()
        game.add(agent)
        game.reset(seed)
        if model:
            game.play("Markers", model)
        for _ in range(300):
            game.step()
        return [reward for _, reward in agent.finished]

    assert rewards(None) == pytest.approx([1.01] * 60)
    model = train(tiny_config(4000), lambda: Game(Markers("hybrid"))).models["Markers"]
    assert np.mean(rewards(model)) > 0.9
    assert rewards(model) == rewards(model) != rewards(model, seed=1)

    game = Academy()
    game.play("Markers", model)
    with pytest.raises(PlaysmithError, match=r"(?s)1 continuous, branches \[2\].*0 continuous"):
        game.add(Markers("discrete"))
    assert game.agents == []


def test_a_trainer_leaves_alone_what_the_game_plays_itself():
    rival = Markers("discrete")
    game = Game(Scripted(), rival)
    game.play("Markers")
    assert {row[2] for row in drive(game, 6)} == {0}
    assert len(rival.finished) == 1


def test_copies_of_one_agent_join_on_their_own():
    template = Scripted()
    first, second = Game(copy.copy(template), copy.copy(template)).agents
    first.add_reward(1)
    assert (first.episode_reward, second.episode_reward) == (1, 0)


def test_a_copy_of_an_agent_keeps_its_slots():
    class Slotted(Scripted):
        __slots__ = ("speed",)

    template = Slotted()
    template.speed = 3
    assert copy.copy(template).speed == 3


@pytest.mark.parametrize("restores", [False, True])
def test_a_copy_of_an_agent_goes_through_its_own_state_methods(restores):
    class Drawn(Scripted):
        def __getstate__(self):
            return vars(self) | {"sprite": None}

    if restores:
        Drawn.__setstate__ = lambda self, state: vars(self).update(state, sprite="new")
    template = Drawn()
    template.sprite = "old"
    _, second = Game(template, copy.copy(template)).agents
    assert second.sprite == ("new" if restores else None)


def test_a_game_that_shares_the_parameters_of_another_gets_the_values():
    game, other = Game(Scripted()), Game()
    game.parameters = other.parameters
    AcademyEnvironment(game).reset(0, {"gravity": 2.0})
    assert game.parameters["gravity"] == 2


def test_a_member_can_leave_its_group_in_a_deep_copy_of_the_game():
    game = Game(Scripted())
    team, game = copy.deepcopy((game.group(*game.agents), game))
    team.remove(game.agents[0])
    game.agents[0].do = lambda *_: team.end_episode()
    assert {row[1] for row in drive(game, 3)} == {"decision"}


class Mistaken(Scripted):
    def heuristic(self, observation):
        return Action(discrete=[2])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Scripted(discrete_branches=[]), "has no actions"),
        (lambda: Scripted(discrete_branches=3), r"such as \[3, 2\]"),
        (lambda: Scripted(observations=0), "observes nothing"),
        (lambda: Scripted(decision_period=0), "decision_period must be .* at least 1, or None"),
        (lambda: Scripted().add_reward(1), r"academy.add\(agent\) first"),
        (lambda: Game(Scripted(), Scripted(observations=2)), r"(?s)must match.*\[1\].*\[2\]"),
        (lambda: Game(Scripted), "instance of an Agent subclass"),
        (lambda: Game(Game(Scripted()).agents[0]), "already in an academy"),
        (lambda: Game(Scripted()).step(), "Nothing decides for behavior 'Scripted'"),
        (lambda: Game(Mistaken()).step(), r"returned Action\(continuous=\[\], discrete=\[2\]\)"),
        (lambda: drive(Game(Agent("A", observations=1, continuous_actions=1)), 1), r"observe\(\)"),
        (lambda: drive(Game(Scripted(lambda agent: None)), 1), "reported nothing"),
        (lambda: drive(Game(Scripted(observations={"a": 1, "b": 1})), 1), r"\['a', 'b'\]"),
        (
            lambda: drive(Game(Scripted(allow=lambda agent: [1, 1, 1])), 1),
            "does not fit its branches",
        ),
        (lambda: Game().play("A", "absent.onnx"), "Cannot read the policy absent.onnx"),
        (lambda: Game().play("A", __file__), "not an ONNX model"),
        (lambda: RaySensor(["wall"]).cast((0, 0), 0, circles={"wal": []}), "Did you mean 'wall'"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises(PlaysmithError, match=message):
        mistake()


@pytest.mark.parametrize("seed", range(8))
def test_rays_find_what_walking_along_them_finds(seed):
    rng = np.random.default_rng(seed)
    origin, heading = rng.uniform(-1, 1, 2), rng.uniform(-7, 7)
    circles = np.c_[rng.uniform(-6, 6, (8, 2)), rng.uniform(0.2, 0.8, 8)]
    walls = rng.uniform(-8, 8, (2, 4))
    sensor = RaySensor(["ball", "wall"], rays=12, spread=math.tau, length=5, radius=0.1)
    with_self = np.r_[circles, [[*origin, 0.5]]]
    readings = sensor.cast(origin, heading, circles={"ball": with_self}, segments={"wall": walls})
    assert len(readings) == sensor.size

    def side(a, b, points):
        return np.sign(
            (b - a)[..., 0] * (points - a)[..., 1] - (b - a)[..., 1] * (points - a)[..., 0]
        )

    distances = np.linspace(0, 5, 5001)
    for ray, reading in enumerate(readings.reshape(12, 4)):
        angle = heading + (ray - 5.5) * math.tau / 12
        points = origin + np.outer(distances, [math.cos(angle), math.sin(angle)])
        in_ball = np.any([np.hypot(*(points - c[:2]).T) <= c[2] + 0.1 for c in circles], axis=0)
        past_wall = np.any(
            [
                (side(a, b, points) != side(a, b, origin))
                & (side(origin, points[-1], a) != side(origin, points[-1], b))
                for a, b in walls.reshape(-1, 2, 2)
            ],
            axis=0,
        )
        first = [distances[hit].min(initial=np.inf) for hit in (in_ball, past_wall)] + [5]
        np.testing.assert_allclose(
            reading, [*np.eye(3)[np.argmin(first)], min(first) / 5], atol=1e-3
        )
