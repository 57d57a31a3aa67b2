"""The duel's rules and its scripted players, with no agent in them.

Two fighters share a lane and move at the same time. A guard turns a strike back on the striker, a
smash goes through a guard, and a strike interrupts a smash. A shot needs distance. A blow that is
aimed wide glances off, and a fighter who dodges one hits back.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

WAIT, STRIKE, SMASH, SHOOT, GUARD, DODGE = range(6)
KINDS = ("wait", "strike", "smash", "shoot", "guard", "dodge")
STYLES = ("rusher", "archer", "turtle", "brute", "dodger")

LANE, REACH, CLOSEST, SPEED = 12.0, 2.0, 1.0, 0.5
HEALTH, STEPS = 100.0, 150
DAMAGE = (0.0, 2.5, 5.0, 3.0, 0.0, 0.0)
COUNTER = 2.5
COOLDOWN = (0, 1, 2, 2, 0, 0)  # decisions for which a move cannot be made again
KNOCKBACK = (0.0, 0.0, 0.5, 1.0, 0.0, 0.0)


class Move(NamedTuple):
    """What a fighter does in one step."""

    kind: int = WAIT
    advance: float = 0.0  # toward the other fighter, from -1 to 1
    side: float = 0.0  # where a blow is aimed or a dodge goes, from -1 to 1


@dataclass
class Fighter:
    room: float  # between its back and its end of the lane
    power: float = 1.0  # a factor of the damage that it deals
    health: float = HEALTH
    waits: list[int] = field(default_factory=lambda: [0] * len(KINDS))  # until each move is ready
    move: Move = field(default_factory=Move)  # its latest


class Fight:
    """One fight. It ends with a knockout or when time is up, and the healthier fighter wins."""

    def __init__(self, rng: np.random.Generator, skill: float = 0.5) -> None:
        """A player of more `skill`, from 0 to 1, hits harder."""
        rooms = rng.uniform(2, 4, 2).tolist()
        self.boss, self.player = Fighter(rooms[0]), Fighter(rooms[1], 1 + 1.5 * skill)
        self.steps = 0

    @property
    def distance(self) -> float:
        return LANE - self.boss.room - self.player.room

    @property
    def lead(self) -> float:
        """How much more health the boss has than the player. The boss wins if it is above 0."""
        return self.boss.health - self.player.health

    @property
    def over(self) -> bool:
        return self.steps >= STEPS or self.boss.health <= 0 or self.player.health <= 0

    def step(self, boss_move: Move, player_move: Move, rng: np.random.Generator) -> None:
        """Make both moves. One that is not ready becomes a wait."""
        boss, player, distance = self.boss, self.player, self.distance
        for fighter, move in (boss, boss_move), (player, player_move):
            fighter.move = move = move._replace(kind=WAIT) if fighter.waits[move.kind] else move
            fighter.waits = [wait and wait - 1 for wait in fighter.waits]
            fighter.waits[move.kind] = COOLDOWN[move.kind]
        for one, other in (boss, player), (player, boss):
            damage = _damage(one.move, other.move, distance)
            pace = 0.0 if other.move.kind == GUARD else SPEED
            other.room += pace * other.move.advance
            if damage:
                other.health -= one.power * damage * (0.5 + rng.random())
                other.room -= KNOCKBACK[one.move.kind]
            other.room = max(0.0, other.room)
        if (overlap := CLOSEST - self.distance) > 0:
            boss.room = min(LANE - CLOSEST, max(0.0, boss.room - overlap / 2))
            player.room = LANE - CLOSEST - boss.room
        self.steps += 1


def _accuracy(attack: Move, answer: Move) -> float:
    miss = attack.side - (answer.side if answer.kind == DODGE else 0.0)
    return max(0.0, 1 - miss * miss)


def _damage(move: Move, other: Move, distance: float) -> float:
    """What `move` does to a fighter who makes the move `other`."""
    kind = move.kind
    if distance > REACH:
        shield = 0.5 if other.kind == GUARD else 1.0
        return shield * DAMAGE[SHOOT] * _accuracy(move, other) if kind == SHOOT else 0.0
    if kind == GUARD:
        return COUNTER if other.kind == STRIKE else 0.0
    if kind == DODGE:
        return COUNTER if other.kind in (STRIKE, SMASH) and _accuracy(other, move) < 0.5 else 0.0
    if kind == SHOOT or (kind, other.kind) in ((STRIKE, GUARD), (SMASH, STRIKE)):
        return 0.0
    return DAMAGE[kind] * _accuracy(move, other)


def scripted_move(fight: Fight, style: str, skill: float, rng: np.random.Generator) -> Move:
    """A scripted player's move. With less `skill`, from 0 to 1, it hesitates more often."""
    near, waits, roll = fight.distance <= REACH, fight.player.waits, rng.random()
    advance = -1.0 if style == "archer" else 1.0
    if rng.random() > 0.5 + 0.5 * skill:
        return Move(WAIT, advance / 2)
    if rng.random() < 0.2:  # nobody keeps to one style
        return Move(int(roll * len(KINDS)), advance, rng.uniform(-0.5, 0.5))
    if style == "archer":
        return Move(SMASH if near else SHOOT, advance)
    if not near:
        return Move(SHOOT if roll < 0.15 else WAIT, advance)
    if style == "rusher":
        return Move(STRIKE, advance)
    if style == "brute":
        return Move(SMASH, advance)
    if style == "turtle":
        return Move(
            SMASH if roll < (0.6 if fight.boss.move.kind == GUARD else 0.1) else GUARD, advance
        )
    if roll < 0.15 and not waits[SMASH]:
        return Move(SMASH, advance)
    return Move(DODGE, advance, 0.9)
