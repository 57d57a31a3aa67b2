"""Plays a game outside training, with a player for each behavior."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

from playsmith.envs.base import Environment
from playsmith.errors import PlaysmithError, suggest
from playsmith.runtime.host import Host
from playsmith.runtime.policy import OnnxPolicy
from playsmith.settings.parameters import Values
from playsmith.steps import Actions, Steps, check_steps

Decide: TypeAlias = Callable[[Steps], Actions]  # a player
PlayerFor: TypeAlias = Callable[[str], Decide]  # finds a behavior's player, when it first appears


def one_player(environment: Environment, name: str, player: OnnxPolicy | Host) -> PlayerFor:
    """`player` takes the behavior `name`, or the game's only one. Others use their heuristic.

    In a game without heuristics it takes all that are like `name`, as under `share_policy`.
    """
    source = player.bundle if isinstance(player, Host) else player
    environment.match_saved_specs(lambda: {str(source.path): source.spec})
    taken: list[str] = []

    def find_player(behavior: str) -> Decide:
        specs = environment.specs
        shared = (
            not environment.has_heuristics and name in specs and specs[name].fits(specs[behavior])
        )
        if behavior == name or len(specs) == 1 or shared:
            player.require_fit(behavior, specs[behavior])
            taken.append(behavior)
            return player.decide
        if not taken and name not in specs:
            raise PlaysmithError(f"The game has no behavior {name!r}. {suggest(name, specs)}")
        return lambda steps: environment.heuristic_actions(behavior)

    return find_player


def play(
    environment: Environment,
    find_player: PlayerFor,
    seed: int,
    parameters: Values | None = None,
    *,
    checked: bool = True,
) -> Iterator[dict[str, Steps]]:
    """Reset the game, and yield each of its steps for as long as the caller wants them."""
    players: dict[str, Decide] = {}
    steps = environment.reset(seed, parameters or {})
    while True:
        for behavior, each in steps.items():
            if behavior not in players:
                players[behavior] = find_player(behavior)
            if checked:
                check_steps(behavior, environment.specs[behavior], each)
        yield steps
        steps = environment.step({name: players[name](each) for name, each in steps.items()})
