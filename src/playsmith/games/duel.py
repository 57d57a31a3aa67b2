"""Duel: a boss fights a scripted player, whose style it is never told. `duel_rules` has the rules.

The boss advances and aims (continuous), and picks a move that is not cooling down (discrete). It
earns 0.02 for each point of damage dealt, loses as much for damage taken, and gets 0.5 for a win
or -0.5 for a loss. It sees running averages of the player's habits, which outlast a fight.

Environment parameters, read as each fight begins: `style` (0 rusher, 1 archer, 2 turtle, 3 brute,
4 dodger; a fraction is rounded down) and `skill` (0 to 1).
"""

from dataclasses import astuple
from typing import Any

import numpy as np

from playsmith import Academy, Action, Agent, PlaysmithError
from playsmith.games import canvas
from playsmith.games import duel_rules as rules
from playsmith.games.duel_rules import DODGE, GUARD, SHOOT, SMASH, STRIKE, WAIT, Fight, Move
from playsmith.spec import Array

DAMAGE_REWARD, WIN_REWARD = 0.02, 0.5
HABITS, HABIT_STEPS = 7, 50
FORM = 0.2  # how far the player's skill strays from one fight to the next
DODGE_COOLDOWN = 8  # the boss's, once it is patched


class Duel:
    """One boss and one player, fight after fight: all that the boss sees, does and earns."""

    def __init__(self, rng: np.random.Generator, patched: bool = False) -> None:
        self.patched = patched
        self.fight = Fight(rng)
        self.style, self.skill = rules.STYLES[0], 0.5
        self.habits, self.watched = [0.0] * HABITS, 0

    def begin(self, style: str, skill: float, rng: np.random.Generator) -> None:
        """Start a fight. Another style is another player, whose habits are not known yet."""
        if style != self.style:
            self.habits, self.watched = [0.0] * HABITS, 0
        self.style, self.skill = style, skill + rng.uniform(-FORM, FORM)
        self.fight = Fight(rng, self.skill)

    def observe(self) -> list[float]:
        fight, boss, player = self.fight, self.fight.boss, self.fight.player
        return [
            fight.distance / rules.LANE,
            float(fight.distance <= rules.REACH),
            boss.room / rules.LANE,
            boss.health / rules.HEALTH,
            player.health / rules.HEALTH,
            fight.steps / rules.STEPS,
            *[wait / 2 for wait in boss.waits[STRIKE:GUARD] + player.waits[STRIKE:GUARD]],
            *self.habits,
            *([boss.waits[DODGE] / DODGE_COOLDOWN] if self.patched else []),
        ]

    def mask(self) -> list[bool]:
        return [not wait for wait in self.fight.boss.waits[: DODGE + self.patched]]

    def step(self, boss_move: Move, player_move: Move, rng: np.random.Generator) -> float:
        """Make both moves, and give the boss's reward."""
        fight, before = self.fight, self.fight.lead
        fight.step(boss_move, player_move, rng)
        if fight.boss.move.kind == DODGE:
            fight.boss.waits[DODGE] = DODGE_COOLDOWN
        kind, advance, side = fight.player.move
        seen = [0.0] * len(rules.KINDS) + [advance, side]
        seen[kind] = 1.0
        self.watched = count = min(self.watched + 1, HABIT_STEPS)
        self.habits = [a + (b - a) / count for a, b in zip(self.habits, seen[1:], strict=True)]
        reward = DAMAGE_REWARD * (fight.lead - before)
        return reward + fight.over * (WIN_REWARD if fight.lead > 0 else -WIN_REWARD)


def expert_move(observation: list[float]) -> Move:
    """Answer the commonest of the player's habits, and attack while it recovers from a blow."""
    near, own, theirs = observation[1], observation[6:9], observation[9:12]
    strikes, smashes, _, guards, dodges = observation[12:17]
    aim = 0.65 if dodges > 0.2 else 0.0
    attacks = [SMASH, STRIKE]
    if not near:
        attacks = [SHOOT]
    elif dodges > 0.2:
        attacks = [SMASH, STRIKE]
    elif guards > 0.2:
        attacks = [SMASH]
    elif strikes > smashes:
        attacks = attacks if theirs[0] else [GUARD]
    elif not theirs[1]:
        attacks = [STRIKE]
    elif theirs[1] < 1:  # keep the strike for the smash that is coming
        attacks = [SMASH]
    return Move(next((k for k in attacks if k == GUARD or not own[k - 1]), WAIT), 1.0, aim)


class Boss(Agent):
    def __init__(self, game: "DuelGame") -> None:
        duel = game.duel
        super().__init__(
            "Boss",
            observations=len(duel.observe()),
            continuous_actions=2,
            discrete_branches=[len(duel.mask())],
        )
        self.game = game

    def on_episode_begin(self) -> None:
        self.game.begin_fight()

    def observe(self) -> list[float]:
        return self.game.duel.observe()

    def mask(self) -> list[bool]:
        return self.game.duel.mask()

    def act(self, action: Action) -> None:
        game, move = self.game, Move(int(action.discrete[0]), *action.continuous.tolist())
        self.add_reward(game.duel.step(move, game.player_move(), game.rng))
        if game.duel.fight.over:
            game.record_stat("Duel/Win Rate", game.duel.fight.lead > 0)
            self.end_episode()

    def heuristic(self, observation: Array) -> Action:
        kind, *continuous = expert_move(observation.tolist())
        return Action(continuous, [kind])


class DuelGame(Academy):
    """The duel. `style` and `skill` hold wherever the environment parameters do not set them."""

    patched = False

    def __init__(self, seed: int | None = None, style: str = "rusher", skill: float = 0.5) -> None:
        super().__init__(seed)
        self.style, self.skill = style, skill
        self.duel = Duel(self.rng, self.patched)
        self.boss = self.add(Boss(self))

    def on_reset(self) -> None:
        self.duel = Duel(self.rng, self.patched)

    def begin_fight(self) -> None:
        style = self.parameters.get("style", rules.STYLES.index(self.style))
        if not 0 <= style < len(rules.STYLES):
            styles = ", ".join(f"{index} ({name})" for index, name in enumerate(rules.STYLES))
            raise PlaysmithError(f"The duel has no style {style:g}. Choose from {styles}.")
        skill = self.parameters.get("skill", self.skill)
        self.duel.begin(rules.STYLES[int(style)], skill, self.rng)

    def player_move(self) -> Move:
        """The player's side. Override it to let a person play."""
        return rules.scripted_move(self.duel.fight, self.duel.style, self.duel.skill, self.rng)

    def render(self) -> Array:
        fight, picture = self.duel.fight, canvas.Canvas(rules.LANE + 2, 7, 30)
        picture.box((rules.LANE / 2 + 1, 4.2), rules.LANE + 1.4, 3.6, canvas.PANEL)
        places = 1 + fight.boss.room, 1 + rules.LANE - fight.player.room
        for fighter, x, facing, color in (
            (fight.boss, places[0], 1, canvas.RED),
            (fight.player, places[1], -1, canvas.BLUE),
        ):
            end, (kind, _, side) = rules.LANE / 2 + 1 - facing * 6.5, fighter.move
            for health, shade in (rules.HEALTH, canvas.PANEL), (max(0.0, fighter.health), color):
                picture.line(
                    (end, 1.2), (end + facing * 6 * health / rules.HEALTH, 1.2), 0.5, shade
                )
            y = 4.2 + side * (kind == DODGE)
            if kind == GUARD:
                picture.circle((x, y), 0.62, canvas.WHITE)
            elif kind in (STRIKE, SMASH, SHOOT):
                length = fight.distance if kind == SHOOT else rules.REACH
                width = {STRIKE: 0.15, SMASH: 0.4, SHOOT: 0.07}[kind]
                picture.line((x, y), (x + facing * length, y + side), width, canvas.GOLD)
            picture.circle((x, y), 0.48, color)
        return picture.pixels()

    def save_state(self) -> dict[str, Any]:
        duel, fight = self.duel, self.duel.fight
        return {
            "player": [duel.style, duel.skill, duel.habits, duel.watched],
            "fight": [fight.steps, astuple(fight.boss), astuple(fight.player)],
        }

    def load_state(self, state: dict[str, Any]) -> None:
        duel, fight = self.duel, self.duel.fight
        duel.style, duel.skill, duel.habits, duel.watched = state["player"]
        fight.steps, *fighters = state["fight"]
        fight.boss, fight.player = (
            rules.Fighter(room, power, health, list(waits), Move(*move))
            for room, power, health, waits, move in fighters
        )


class PatchedDuelGame(DuelGame):
    """The duel after a patch: the boss can dodge, and sees how long until it can again."""

    patched = True
