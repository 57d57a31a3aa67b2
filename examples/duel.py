"""Duel: you fight a boss that adapts to your style, and that can hold back for a fair fight.

    python examples/duel.py
    python examples/duel.py --target 0.5    it aims to win half of the fights

The boss was trained against a player who only rushes in and strikes. A scripted player fights for
you until you press a move's key. What the boss learns is saved after each fight, and loaded next
time. A guard turns a strike back, a smash goes through a guard, and a strike interrupts a smash.
"""

import argparse
import math
from pathlib import Path

from playsmith.games.duel import DuelGame
from playsmith.games.duel_rules import DODGE, GUARD, SHOOT, SMASH, STRIKE, STYLES, WAIT, Move

BUNDLE = Path(__file__).with_name("bundles") / "boss.playsmith"
MOVES = {"a": STRIKE, "s": SMASH, "d": SHOOT, "f": GUARD, "space": DODGE}
TARGETS = (None, 0.3, 0.5, 0.7)
WIDTH, HEIGHT, PANEL = 840, 420, 180  # pixels
HELP = (
    "Arrows move and aim    A strike    S smash    D shoot    F guard    Space dodge",
    "T target    Tab scripted player    Shift fast    P pause learning    R forget    Esc quit",
)


class PlayedDuel(DuelGame):
    """The built-in duel, with a person in the scripted player's place while `move` is set."""

    move = None

    def player_move(self):
        return self.move or super().player_move()


def held_move(pygame):
    held = pygame.key.get_pressed()
    kind = next((kind for key, kind in MOVES.items() if held[pygame.key.key_code(key)]), WAIT)
    advance = held[pygame.K_LEFT] - held[pygame.K_RIGHT]  # the boss is on the left
    return Move(kind, advance, 0.9 * (held[pygame.K_DOWN] - held[pygame.K_UP]))


def after(choices, current):
    return choices[(choices.index(current) + 1) % len(choices)] if current in choices else None


def describe(game, learning):
    stats, target = learning.stats, learning.target_win_rate
    aim = "full strength" if target is None else f"target {target:.0%}, ease {stats.ease:.2f}"
    wins = "no fights yet" if stats.win_rate is None else f"wins {stats.win_rate:.0%} of late"
    return (
        f"Fight {stats.episodes + 1}, against {'you' if game.move else f'a scripted {game.style}'}",
        f"The boss: {wins}, {aim}",
        f"{'Paused' if learning.paused else 'Learning'}: {stats.player_steps:,} decisions, "
        f"drift {stats.drift:.2f}, restores {stats.restores}",
    )


def draw(pygame, screen, font, game, learning):
    screen.fill("#2b3447")
    arena = pygame.surfarray.make_surface(game.render().swapaxes(0, 1))
    screen.blit(pygame.transform.smoothscale(arena, (WIDTH, HEIGHT)), (0, 0))
    for row, line in enumerate((*describe(game, learning), "", *HELP)):
        color = "#9aa6bd" if line in HELP else "#eef1f7"
        screen.blit(font.render(line, True, color), (14, HEIGHT + 14 + 27 * row))
    pygame.display.flip()


def play(options):
    import pygame

    game, results = PlayedDuel(options.seed, options.style), []
    budget = 50 if options.speed else None  # of the 125 ms between two decisions
    learning = game.learn("Boss", BUNDLE, budget_ms=budget)
    learning.load(options.saves)
    print(learning.load_note)
    learning.target_win_rate = options.target

    pygame.init()
    pygame.display.set_caption("Duel")
    screen = pygame.display.set_mode((WIDTH, HEIGHT + PANEL))
    font, clock = pygame.font.Font(None, 24), pygame.time.Clock()
    while len(results) < options.fights and not pygame.event.peek(pygame.QUIT):
        pressed = {event.key for event in pygame.event.get() if event.type == pygame.KEYDOWN}
        if pygame.K_ESCAPE in pressed:
            break
        if pygame.K_t in pressed:
            learning.target_win_rate = after(TARGETS, learning.target_win_rate)
        if pygame.K_p in pressed:
            learning.resume() if learning.paused else learning.pause()
        if pygame.K_r in pressed:
            learning.reset()
        if pygame.K_TAB in pressed:  # the new style begins with the next fight
            game.move, game.style = None, after(STYLES, game.style)
        elif (move := held_move(pygame)) != Move() or game.move:
            game.move = move

        game.step()  # the boss decides, acts and learns

        if game.duel.fight.over:
            results.append(game.duel.fight.lead > 0)
            learning.report_result(game.boss, won=results[-1])
            learning.save(options.saves)
        if options.speed and not pygame.key.get_mods() & pygame.KMOD_SHIFT:
            draw(pygame, screen, font, game, learning)
            clock.tick(options.speed)
        elif game.duel.fight.over:
            draw(pygame, screen, font, game, learning)
    game.step()  # in which the last fight's result is counted
    learning.save(options.saves)
    pygame.quit()
    print(*describe(game, learning)[1:], sep="\n")
    print("The boss's wins and losses:", "".join("W" if won else "." for won in results))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--target", type=float, help="the share of fights that the boss is to win")
    parser.add_argument("--style", choices=STYLES, default="turtle", help="the scripted player's")
    parser.add_argument("--saves", default="duel-saves", help="the player's folder")
    parser.add_argument("--fights", type=int, default=math.inf, help="quit after so many")
    parser.add_argument("--speed", type=int, default=8, help="decisions a second; 0 for no limit")
    parser.add_argument("--seed", type=int, help="with --speed 0, it repeats a game")
    play(parser.parse_args())
