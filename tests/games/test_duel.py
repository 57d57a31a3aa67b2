"""The duel's rules, and that its styles need different answers."""

import json
import runpy

import numpy as np
import pytest
from helpers import TESTS

from playsmith import PlaysmithError
from playsmith.envs.opening import open_environment
from playsmith.games.duel import Duel, DuelGame, PatchedDuelGame, expert_move
from playsmith.games.duel_rules import (
    DODGE,
    GUARD,
    SHOOT,
    SMASH,
    STRIKE,
    STYLES,
    WAIT,
    Fight,
    Move,
    scripted_move,
)


def fights(style, habits=None, skill=0.5, count=20):
    """The duel after the expert's fights, and each fight's rewards. `habits` misleads it."""
    rng, rewards = np.random.default_rng(0), []
    duel = Duel(rng)
    for _ in range(count):
        duel.begin(style, skill, rng)
        rewards.append([])
        while not duel.fight.over:
            seen = duel.observe()
            move = expert_move(seen[:12] + (habits or seen[12:]))
            rewards[-1].append(duel.step(move, scripted_move(duel.fight, style, skill, rng), rng))
        assert (rewards[-1][-1] > 0) == (duel.fight.lead > 0)
    return duel, rewards


def mean_reward(*arguments, **options):
    return np.mean([sum(fight) for fight in fights(*arguments, **options)[1]])


@pytest.mark.parametrize("style", STYLES)
def test_a_style_needs_its_own_answer(style):
    _, rewards = fights(style)
    assert all(30 <= len(fight) <= 150 for fight in rewards)
    assert mean_reward(style) > 0.8
    assert mean_reward(style, skill=0) > mean_reward(style, skill=1)
    for other in set(STYLES) - {style}:
        if {style, other} != {"archer", "brute"}:  # both smash at close quarters
            assert mean_reward(style, fights(other, count=2)[0].habits) < 0


@pytest.mark.parametrize(
    ("distance", "boss", "player", "hurt"),
    [
        (1.5, Move(STRIKE), Move(GUARD), (True, False)),
        (1.5, Move(SMASH), Move(GUARD), (False, True)),
        (1.5, Move(SMASH), Move(STRIKE), (True, False)),
        (1.5, Move(STRIKE), Move(STRIKE), (True, True)),
        (1.5, Move(SHOOT), Move(WAIT), (False, False)),
        (5, Move(SHOOT), Move(SMASH), (False, True)),
        (1.5, Move(STRIKE), Move(DODGE, 0, 1), (True, False)),
        (1.5, Move(STRIKE, 0, 1), Move(DODGE, 0, 1), (False, True)),
    ],
)
def test_who_is_hurt(distance, boss, player, hurt):
    rng = np.random.default_rng(0)
    fight = Fight(rng)
    fight.boss.room += fight.distance - distance
    fight.step(boss, player, rng)
    assert (fight.boss.health < 100, fight.player.health < 100) == hurt


def test_the_patch_adds_one_observation_and_one_move():
    old, new = DuelGame(0).duel, PatchedDuelGame(0).duel
    assert (new.observe()[:-1], new.mask()[:-1]) == (old.observe(), old.mask())
    new.step(Move(DODGE), Move(), np.random.default_rng(0))
    assert (new.observe()[-1], new.mask()[DODGE]) == (1, False)


def test_a_restored_duel_goes_on_alike():
    game, copy = DuelGame(0, "dodger"), DuelGame(1, "dodger")
    for _ in range(20):
        game.step()
    copy.step()
    copy.load_state(json.loads(json.dumps(game.save_state())))
    copy.rng.bit_generator.state = game.rng.bit_generator.state
    for _ in range(100):
        game.step(), copy.step()
    assert copy.save_state() == game.save_state()


def test_an_unknown_style_is_refused():
    with pytest.raises(PlaysmithError, match=r"no style 7.*4 \(dodger\)"):
        open_environment("game:duel").reset(0, {"style": 7})


class Middling:
    """A generator that always draws the middle of its range."""

    def random(self, size=None):
        return np.full(size, 0.5) if size else 0.5

    def uniform(self, low, high, size=None):
        return low + (high - low) * self.random(size)


def test_the_benchmark_s_fights_follow_the_game_s_rules():
    scorer = runpy.run_path(str(TESTS.parent / "benchmarks/duel_scores.py"))
    rng, count = np.random.default_rng(0), 20
    many = scorer["Fights"](count, Middling(), patched=True)
    duels = [Duel(Middling(), patched=True) for _ in range(count)]
    many.begin(0.5)
    for _ in range(150):
        moves = [
            (rng.integers(6, size=count), *rng.uniform([[-0.6], [-1]], 1, (2, count)))
            for _ in range(2)
        ]
        rewards, (seen, masks) = many.step(*moves), many.observe()
        for row, duel in enumerate(duels):
            pair = (Move(*(part[row].item() for part in move)) for move in moves)
            assert duel.step(*pair, Middling()) == pytest.approx(rewards[row])
            assert duel.observe() == pytest.approx(seen[row].tolist())
            assert duel.mask() == masks[row].tolist()

    def expert(seen, mask):
        kinds, *rest = np.array([expert_move(row) for row in seen.tolist()]).T
        return kinds.astype(int), *rest

    for style in STYLES:  # its scripted players draw in another order, so only means can agree
        own = [sum(fight) for fight in fights(style, count=100)[1]]
        theirs = scorer["fight_rewards"](expert, style, 100, 0)
        assert abs(np.mean(own) - theirs.mean()) < 3 * np.std(own) * (2 / 100) ** 0.5
