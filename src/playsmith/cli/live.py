"""Let a bundle learn as a shipped game would, and save its state."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

from playsmith.cli import options
from playsmith.errors import PlaysmithError

USAGE = "BUNDLE"
EXAMPLES = "player --steps 50,000", "boss --env game:duel --target-win-rate 0.5"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", metavar="BUNDLE", type=Path, help="from `playsmith bundle`")
    options.add_game(parser, "the bundle's own, if it was made for a game:NAME or gym:ID")
    options.add_number(parser, "--steps", 100_000, "how many steps to learn for")
    options.add_number(parser, "--seed", 0, "the seed of the game and the learner", least=0)
    parser.add_argument(
        "--target-win-rate",
        type=float,
        metavar="P",
        help="hold back so as to win this share of episodes, from 0 to 1; "
        "a win is a last reward above 0",
    )
    parser.add_argument(
        "--runtime",
        choices=("python", "native"),
        default="python",
        help="native is the C library that other engines use (default: python)",
    )
    scoring = parser.add_argument_group("scoring")
    options.add_number(scoring, "--eval-every", 5000, "steps between scores")
    options.add_number(scoring, "--eval-episodes", 10, "episodes in a score, played greedily")


def run(arguments: argparse.Namespace) -> None:
    from playsmith.envs.base import Environment
    from playsmith.envs.opening import is_editor, is_engine, open_environment
    from playsmith.runtime.bundle import Bundle
    from playsmith.runtime.live import checked_target
    from playsmith.tools.live import learn_live

    bundle = Bundle(arguments.bundle)
    target = checked_target(arguments.target_win_rate, bundle, "--target-win-rate")
    source = arguments.env_path or bundle.game
    if source is None:
        raise PlaysmithError(
            f"{bundle.path} does not name its game. {options.NAMED_GAMES} Add --env, as in "
            "--env python:module:factory."
        )
    if is_editor(source):
        raise PlaysmithError(
            "`playsmith live` plays two copies of a game, one to learn in and one to be scored "
            "in, and an editor runs only one. Export the game, and give --env godot:PATH."
        )
    flags = options.game_flags(arguments) | {"env_path": None}
    open_copy: Callable[[], Environment] = partial(open_environment, source)
    if is_engine(source) or any(flags.values()):  # else it needs no more than a shipped game has
        from playsmith.config import load_config
        from playsmith.evaluation.model_source import open_game

        open_copy = partial(open_game, load_config(None, **flags | {"env_path": source}))
    with options.reporting(arguments.json) as report, open_copy() as game, open_copy() as test_game:
        evaluations: list[dict[str, float]] = []
        result: dict[str, object] = {"evaluations": evaluations, "win_rate": None}
        report[bundle.behavior] = result
        for each in learn_live(
            bundle,
            game,
            test_game,
            steps=arguments.steps,
            every=arguments.eval_every,
            episodes=arguments.eval_episodes,
            seed=arguments.seed,
            target_win_rate=target,
            runtime=arguments.runtime,
        ):
            evaluations.append({"steps": each.steps, "mean_reward": each.mean_reward})
            result["win_rate"] = each.win_rate
            result |= {name: getattr(each.stats, name) for name in ("ease", "drift", "restores")}
            line = f"{bundle.behavior}. Step: {each.steps}. Greedy reward: {each.mean_reward:.3f}."
            if target is not None and each.win_rate is not None:
                line += f" Win rate: {each.win_rate:.2f}. Ease: {each.stats.ease:.2f}."
            print(line + (f" Restores: {each.stats.restores}." if each.stats.restores else ""))
        print(f"Saved the state in {bundle.path}")
