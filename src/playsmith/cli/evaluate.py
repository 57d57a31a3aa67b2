"""Score a model over whole episodes, alone or against another."""

import argparse
from typing import Any

from playsmith.cli.common import (
    add_json_argument,
    add_playing_arguments,
    game_flags,
    reporting,
    warn_if_no_model,
    whole_number,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_playing_arguments(parser)
    parser.add_argument("--episodes", type=whole_number(1), default=100, help="(default: 100)")
    parser.add_argument("--against", metavar="MODEL", help="the other team's; they swap sides")
    add_json_argument(parser)


def run(arguments: argparse.Namespace) -> None:
    from playsmith.evaluation.episodes import episode_rewards
    from playsmith.evaluation.matches import play_match
    from playsmith.evaluation.model_source import ModelSource, open_game
    from playsmith.evaluation.players import play

    model, seed = ModelSource(arguments.model, **game_flags(arguments)), arguments.seed
    rival = ModelSource(arguments.against) if arguments.against else None
    warn_if_no_model(arguments.deterministic, arguments.model, arguments.against)
    with reporting(arguments.json) as report, open_game(model.settings) as game:
        if rival:

            def casts(seed: int) -> Any:
                players = enumerate([model, rival])
                return [m.players(game, 2 * seed + n, arguments.deterministic) for n, m in players]

            report |= play_match(game, casts, arguments.episodes, seed, model.parameters)
            print(
                "{0} against {1}: {wins} wins, {draws} draws, {losses} losses. It scores "
                "{score:.1%} (95% confidence: {interval[0]:.1%} to {interval[1]:.1%}).".format(
                    model.name, rival.name, **report
                )
            )
            return
        steps = play(
            game, model.players(game, seed, arguments.deterministic), seed, model.parameters
        )
        for name, rewards in episode_rewards(steps, arguments.episodes).items():
            mean, std = float(rewards.mean()), float(rewards.std())
            report[name] = {"episodes": len(rewards), "mean_reward": mean, "std_reward": std}
            print(f"{name}: mean reward {mean:.3f}, std {std:.3f}, over {len(rewards)} episodes")
