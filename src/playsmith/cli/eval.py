"""Score a model over whole episodes, alone or against another."""

import argparse
from typing import Any

from playsmith.cli import options

USAGE = "MODEL"
EXAMPLES = "results/ball --episodes 20", "results/pong --against heuristic", "boss --save saves/ann"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_playing(parser)
    options.add_number(parser, "--episodes", 100, "how many episodes to score")
    parser.add_argument("--against", metavar="MODEL", help="the opponent; the two swap sides")
    # Without these, --action-repeat and --save would make prefixes ambiguous that scripts rely on.
    parser.add_argument("--a", dest="against", help=argparse.SUPPRESS)
    parser.add_argument("--s", dest="seed", type=options.whole_number(0), help=argparse.SUPPRESS)


def run(arguments: argparse.Namespace) -> None:
    from playsmith.evaluation.episodes import episode_rewards
    from playsmith.evaluation.matches import play_match
    from playsmith.evaluation.model_source import ModelSource, open_game
    from playsmith.evaluation.players import play

    model = ModelSource(arguments.model, save=arguments.save, **options.game_flags(arguments))
    seed = arguments.seed
    opponent = ModelSource(arguments.against) if arguments.against else None
    options.warn_if_no_model(arguments.deterministic, arguments.model, arguments.against)
    with options.reporting(arguments.json) as report, open_game(model.settings) as game:
        if opponent:

            def both_players(seed: int) -> Any:
                sides = enumerate([model, opponent])
                return [m.players(game, 2 * seed + n, arguments.deterministic) for n, m in sides]

            report |= play_match(game, both_players, arguments.episodes, seed, model.parameters)
            print(
                "{0} against {1}: {wins} wins, {draws} draws, {losses} losses. It scores "
                "{score:.1%} (95% confidence: {interval[0]:.1%} to {interval[1]:.1%}).".format(
                    model.name, opponent.name, **report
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
