"""Scores a policy on the duel quickly: the game's rules again, for all fights at once in NumPy.

tests/games/test_duel.py holds them equal to the game's own.
"""

import numpy as np

from playsmith.games import duel as game
from playsmith.games import duel_rules as rules
from playsmith.games.duel_rules import DODGE, GUARD, SHOOT, SMASH, STRIKE, WAIT
from playsmith.runtime.graph import OnnxGraph

_DAMAGE, _COOLDOWN, _KNOCKBACK = map(np.array, (rules.DAMAGE, rules.COOLDOWN, rules.KNOCKBACK))


class Fights:
    """Many fights. Arrays are `[fighter, fight]`, with the boss first."""

    def __init__(self, count, rng, patched=False):
        self.rng, self.patched, self.each = rng, patched, np.arange(count)
        self.habits, self.watched = np.zeros((game.HABITS, count)), 0

    def begin(self, skill):
        count = len(self.each)
        self.skill = skill + self.rng.uniform(-game.FORM, game.FORM, count)
        self.power = np.stack([np.ones(count), 1 + 1.5 * self.skill])
        self.room = self.rng.uniform(2, 4, (2, count))
        self.health = np.full((2, count), rules.HEALTH)
        self.waits = np.zeros((2, len(rules.KINDS), count))
        self.kinds, self.steps = np.zeros((2, count), int), 0

    @property
    def distance(self):
        return rules.LANE - self.room[0] - self.room[1]

    @property
    def over(self):
        return (self.health <= 0).any(axis=0) | (self.steps >= rules.STEPS)

    def observe(self):
        rows = [self.distance / rules.LANE, self.distance <= rules.REACH, self.room[0] / rules.LANE]
        rows += [self.health / rules.HEALTH, np.full(len(self.each), self.steps / rules.STEPS)]
        rows += [*self.waits[:, STRIKE:GUARD] / 2, self.habits]
        rows += [self.waits[0, DODGE] / game.DODGE_COOLDOWN] * self.patched
        return np.vstack(rows).T, self.waits[0, : DODGE + self.patched].T == 0

    def scripted_moves(self, style):
        roll, nerve, whim, side = self.rng.random((4, len(self.each)))
        near = self.distance <= rules.REACH
        up_close = {
            "rusher": STRIKE,
            "turtle": np.where(roll < np.where(self.kinds[0] == GUARD, 0.6, 0.1), SMASH, GUARD),
            "dodger": np.where((roll < 0.15) & (self.waits[1, SMASH] == 0), SMASH, DODGE),
        }.get(style, SMASH)
        kind = np.where(near, up_close, np.where((roll < 0.15) | (style == "archer"), SHOOT, WAIT))
        hesitates, strays = nerve > 0.5 + 0.5 * self.skill, whim < 0.2
        side = np.where(strays, side - 0.5, 0.9 * (kind == DODGE)) * ~hesitates
        kind = np.where(hesitates, WAIT, np.where(strays, (roll * 6).astype(int), kind))
        return kind, np.where(hesitates, 0.5, 1.0) * (-1 if style == "archer" else 1), side

    def step(self, boss, player):
        """Make each side's moves, given as kinds, advances and sides. Returns the rewards."""
        kind, advance, side = (np.stack(pair) for pair in zip(boss, player, strict=True))
        fighters, lead = np.arange(2)[:, None], self.health[0] - self.health[1]
        self.kinds = kind = np.where(self.waits[fighters, kind, self.each] > 0, WAIT, kind)
        self.waits = np.maximum(self.waits - 1, 0)
        self.waits[fighters, kind, self.each] = _COOLDOWN[kind]
        self.waits[0, DODGE, kind[0] == DODGE] = game.DODGE_COOLDOWN

        other = kind[::-1]
        accuracy = np.maximum(0, 1 - (side - side[::-1] * (other == DODGE)) ** 2)
        stopped = (kind == STRIKE) & (other == GUARD) | (kind == SMASH) & (other == STRIKE)
        evades = (kind == DODGE) & ((other == STRIKE) | (other == SMASH)) & (accuracy[::-1] < 0.5)
        counters = (kind == GUARD) & (other == STRIKE) | evades
        blow = _DAMAGE[kind] * accuracy
        up_close = blow * ~(stopped | (kind == SHOOT)) + rules.COUNTER * counters
        afar = blow * (kind == SHOOT) * np.where(other == GUARD, 0.5, 1.0)
        damage = np.where(self.distance > rules.REACH, afar, up_close)
        self.health = (
            self.health - (self.power * damage * (0.5 + self.rng.random(kind.shape)))[::-1]
        )
        room = self.room + rules.SPEED * advance * (kind != GUARD)
        self.room = room = np.maximum(0, room - (_KNOCKBACK[kind] * (damage > 0))[::-1])
        overlap, most = rules.CLOSEST - self.distance, rules.LANE - rules.CLOSEST
        apart = np.clip(room[0] - overlap / 2, 0, most)
        self.room = np.where(overlap > 0, [apart, most - apart], room)
        self.steps += 1

        self.watched = min(self.watched + 1, game.HABIT_STEPS)
        seen = np.vstack([kind[1] == np.arange(1, 6)[:, None], advance[1], side[1]])
        self.habits = self.habits + (seen - self.habits) / self.watched
        new = self.health[0] - self.health[1]
        won = np.where(new > 0, game.WIN_REWARD, -game.WIN_REWARD)
        return game.DAMAGE_REWARD * (new - lead) + self.over * won


def fight_rewards(decide, style, fights, seed, patched=False, skill=0.5):
    """Each fight's reward. An earlier one is not counted, and shows the player's habits."""
    many = Fights(fights, np.random.default_rng([seed, 7]), patched)
    for _ in range(2):
        many.begin(skill)
        total, open_ = np.zeros(fights), np.ones(fights, bool)
        while open_.any():
            habits = many.habits
            total += open_ * many.step(decide(*many.observe()), many.scripted_moves(style))
            many.habits = np.where(open_, many.habits, habits)
            open_ &= ~many.over
    return total


def duel_score(model, style, fights=200, seed=0, patched=False):
    """The mean reward of an exported policy's sampled play, or of random play if it is None."""
    graph, rng = model and OnnxGraph(model, seed), np.random.default_rng(seed)

    def decide(seen, mask):
        if not graph:
            return (rng.random(mask.shape) * mask).argmax(axis=1), *rng.uniform(-1, 1, (2, fights))
        out = graph({"obs_0": seen.astype("f4"), "action_masks": mask.astype("f4")})
        return out["discrete_actions"].ravel(), *out["continuous_actions"].T

    return float(fight_rewards(decide, style, fights, seed, patched).mean())
