"""A match between two models leaves no game out."""

import json

import gymnasium
import pytest
from pettingzoo import AECEnv
from tiny_games import Game, Scripted


class Turns(AECEnv):
    """In three games of four the first player wins at once. In the fourth the second replies."""

    possible_agents = ("player_0", "player_1")
    games = 0

    def observation_space(self, agent):
        return gymnasium.spaces.Discrete(2)

    action_space = observation_space

    def observe(self, agent):
        return 0

    def reset(self, seed=None, options=None):
        self.games = 1 if seed is not None else self.games + 1
        self.agents, self.agent_selection = [*self.possible_agents], "player_0"
        self.rewards, self._cumulative_rewards, self.terminations, self.truncations = (
            dict.fromkeys(self.agents, 0) for _ in range(4)
        )
        self.infos = {agent: {} for agent in self.agents}

    def step(self, action):
        mover = self.agent_selection
        if self.terminations[mover]:
            self._was_dead_step(action)
        elif mover == "player_0" and self.games % 4 == 0:
            self.agent_selection = "player_1"
        else:
            self._cumulative_rewards = {name: 1 if name == mover else -1 for name in self.agents}
            self.terminations = dict.fromkeys(self.agents, True)


class Table:
    """The same game, as two agents that move when asked."""

    def __init__(self):
        options = {"do": self.move, "decision_period": None}
        self.players = Scripted(team=0, **options), Scripted(team=1, **options)
        self.players[0].on_episode_begin = self.players[0].request_decision
        self.ended = 0

    def move(self, mover, action):
        if mover is self.players[0] and self.ended % 4 == 3:
            self.players[1].request_decision()
            return
        self.ended += 1
        for player in self.players:
            player.add_reward(1 if player is mover else -1)
            player.end_episode()


class Tables(Game):
    def __init__(self, count=1):
        self.tables = [Table() for _ in range(count)]
        super().__init__(*(player for table in self.tables for player in table.players))

    def on_reset(self):
        for number, table in enumerate(self.tables):
            table.ended = number  # so that some table always waits for a reply


def results(cli, game, count):
    match = "eval", "random", "--against", "random", "--env", f"python:{__name__}:{game}"
    sides = json.loads(cli(*match, "--episodes", count, "--json")[1])["sides"]
    return [(side["wins"], side["draws"], side["losses"]) for side in sides]


@pytest.mark.parametrize("game", ["Turns", "Tables"])
def test_a_match_counts_games_lost_before_the_first_move(cli, game):
    assert results(cli, game, 40) == [(15, 0, 5), (5, 0, 15)]
    assert results(cli, game, 2) == [(1, 0, 0), (0, 0, 1)]


def four_tables():
    return Tables(4)


def test_a_match_counts_them_at_several_tables_too(cli):
    for wins, _, losses in results(cli, "four_tables", 400):
        assert sorted([wins, losses]) == pytest.approx([50, 150], abs=2)


class SeededStart(Turns):
    """The seed says who starts, and player_0 always wins."""

    def reset(self, seed=None, options=None):
        super().reset(seed)
        self.starter = self.starter if seed is None else f"player_{seed % 2}"
        self.agent_selection = self.starter

    def step(self, action):
        if self.terminations[self.agent_selection]:
            self._was_dead_step(action)
        else:
            self._cumulative_rewards = {"player_0": 1, "player_1": -1}
            self.terminations = dict.fromkeys(self.agents, True)


def test_a_match_swaps_teams_whoever_moves_first(cli):
    assert results(cli, "SeededStart", 6) == [(3, 0, 0), (0, 0, 3)]
