"""What auto's random play finds in games with known answers, and how long it goes on."""

from itertools import count

import numpy as np
import pytest
from tiny_games import Game, Markers, Scripted

from playsmith.envs.opening import open_environment
from playsmith.runner import probe as probing
from playsmith.runner.probe import Probe, mean_length


def probe_of(*agents, game=Game, max_steps=100_000, copies=1):
    made = iter([game(*(make() for make in agents)) for _ in range(copies)])
    with open_environment(lambda: next(made), copies) as environment:
        ((name, steps),) = environment.reset(0, {}).items()
        probe = Probe(name, environment.specs[name], max_steps, seed=0)
        for game_step in count():
            probe.observe(steps, game_step)
            if probe.done:
                break
            steps = environment.step({name: probe.act(steps)})[name]
    return probe


def lasting(steps, each=0, last=0, **options):
    """An agent whose episodes truly end after so many steps."""

    def do(agent, _):
        agent.add_reward(each)
        if agent.episode_steps == steps - 1:
            agent.add_reward(last)
            agent.end_episode()

    return lambda: Scripted(do=do, **options)


def silent():
    return Scripted(do=lambda *_: None)


@pytest.mark.parametrize(
    ("agents", "known"),
    [
        (
            [lambda: Scripted(max_steps=8)] * 3,
            {"agents": 3, "episode_length": 8, "ends_early": False, "steady_reward": 1},
        ),
        (
            [lasting(10, last=-4)],
            {"ends_early": True, "rewarded_share": 0.1, "steady_reward": 0},
        ),
        ([lasting(4, each=-1, last=4)], {"steady_reward": -1, "one_length": True}),
        ([lasting(4, each=1), lasting(5, each=1)], {"one_length": False}),
        ([lasting(4, each=-1), lasting(4, each=2)], {"steady_reward": None}),
        ([lasting(1, last=2)], {"episode_length": 1, "rewarded_share": 1, "group_size": 1}),
        ([silent], {"episode_length": None, "rewarded_share": 0, "steady_reward": 0}),
    ],
)
def test_the_facts_of_a_game(agents, known):
    facts = probe_of(*agents, max_steps=10_000).facts()
    assert {key: getattr(facts, key) for key in known} == pytest.approx(known)


def test_it_waits_for_the_long_episodes_among_the_first():
    probe = probe_of(lasting(2, each=1), lasting(150, each=1))
    assert (probe.steps, probe.longest_episode) == (300, 150)


def test_the_mean_length_allows_for_episodes_that_have_not_ended():
    assert mean_length(np.array([1, 2, 6]), np.ones(3, bool)) == pytest.approx(3)
    # The one that was cut off after 2 steps is as likely to have lasted 4 as 6.
    assert mean_length(np.array([1, 2, 4, 6]), np.array([1, 0, 1, 1], bool)) == pytest.approx(4)
    rng = np.random.default_rng(0)
    true, seen_for = rng.integers(1, 20, 20_000), rng.integers(1, 30, 20_000)
    assert mean_length(np.minimum(true, seen_for), true <= seen_for) == pytest.approx(10, rel=0.02)


class Crews(Game):
    """Its agents are in groups of three, which earn 2 at each step."""

    def on_reset(self):
        self.crews = [self.group(*self.agents[at : at + 3]) for at in range(0, len(self.agents), 3)]

    def simulate(self):
        for crew in self.crews:
            crew.add_reward(2)


def test_groups_are_found_and_those_of_two_copies_are_kept_apart():
    facts = probe_of(*[lasting(5)] * 6, game=Crews, copies=2).facts()
    assert (facts.agents, facts.group_size) == (12, 3)
    assert (facts.steady_reward, facts.rewarded_share) == (2, 1)


@pytest.mark.parametrize(
    ("teams", "prizes", "opposed"),
    [
        ((0, 1), (1, -1), True),
        ((0, 1), (1, 1), False),
        ((0, 1), (1, -0.1), False),
        ((0, 1), (0, 0), False),
        ((0, 0), (1, -1), False),
    ],
)
def test_teams_are_opposed_if_one_loses_whenever_another_wins(teams, prizes, opposed):
    sides = (lasting(3, last=prize, team=team) for team, prize in zip(teams, prizes, strict=True))
    facts = probe_of(*sides, max_steps=2000).facts()
    assert (facts.teams, facts.opposed) == (len(set(teams)), opposed)


@pytest.mark.parametrize(
    ("agent", "max_steps", "steps"),
    [
        (lasting(5, each=1), 100_000, probing.LEAST_STEPS),
        (silent, 400, 100),
        (silent, 10_000, 4 * probing.STEPS_FOR_AN_AGENT),
        (silent, 60_000, 60_000 * probing.SHARE_OF_RUN),
    ],
)
def test_it_stops_once_it_knows_or_has_had_its_share(agent, max_steps, steps):
    assert probe_of(agent, max_steps=max_steps).steps == steps


@pytest.mark.parametrize("limit", ["MOST_STEPS", "MOST_GAME_STEPS", "MOST_BYTES"])
def test_however_long_the_run_it_stops_at_its_limits(limit, monkeypatch):
    monkeypatch.setattr(probing, limit, 40)
    assert probe_of(silent, max_steps=10**9).steps == (10 if limit == "MOST_BYTES" else 40)


def test_it_tries_every_action_but_those_that_are_masked():
    probe = probe_of(lambda: Markers("hybrid", masked=True, max_steps=10))  # which asserts that
    pushes, choices = map(np.concatenate, zip(*(x.actions for x in probe.history), strict=True))
    assert (set(choices.ravel()), pushes.min() < -0.9, pushes.max() > 0.9) == ({0, 1, 2}, 1, 1)
