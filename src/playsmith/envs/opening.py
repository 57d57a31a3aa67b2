"""Opens the game that an `--env` value or a factory stands for."""

import importlib
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import count, pairwise
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol, TypeAlias

from playsmith.academy.api import Academy
from playsmith.envs.academy import AcademyEnvironment
from playsmith.envs.base import Environment
from playsmith.envs.copies import Copies, CopiesInTurns
from playsmith.envs.gym.old_api import RESET_FIX, STEP_FIX
from playsmith.envs.gym.wrappers import warn_of_running_statistics
from playsmith.envs.launch import Launch
from playsmith.envs.opening_warnings import warn_of_unused_settings, warn_once
from playsmith.errors import PlaysmithError, nearest, suggest
from playsmith.games import GAMES


class ReadyGame(Protocol):
    """A Gymnasium environment or vector environment that the user has made."""

    @property
    def action_space(self) -> Any: ...


GameSource: TypeAlias = str | Callable[..., Any] | ReadyGame

FORMS = (
    "game:ball, gym:CartPole-v1, pettingzoo:module, python:module:factory, godot:PATH or a Unity "
    "build's path"
)
_KINDS = ("game", "gym", "pettingzoo", "python", "godot")
_GODOT = "godot:"
_PETTINGZOO = "ParallelEnv", "AECEnv"


def is_unity(source: GameSource | None) -> bool:
    return source is None or (
        isinstance(source, str) and not source.startswith(tuple(f"{kind}:" for kind in _KINDS))
    )


def is_godot(source: GameSource | None) -> bool:
    return isinstance(source, str) and source.startswith(_GODOT)


def is_engine(source: GameSource | None) -> bool:
    """Whether the game is Unity's or Godot's, and so has a process and a window of its own."""
    return is_unity(source) or is_godot(source)


def is_editor(source: GameSource | None) -> bool:
    """Whether a person starts the game in an engine's editor, so that there is only one copy."""
    return source is None or source == _GODOT


def is_ready(source: GameSource | None) -> bool:
    return _is_instance(source, "gymnasium", "Env") or _is_vector(source)


def _is_vector(game: Any) -> bool:
    return _is_instance(game, "gymnasium.vector", "VectorEnv")


def open_environment(
    source: GameSource | None, copies: int = 1, *, draw: bool = False, launch: Launch | None = None
) -> Environment:
    """Open copies of a game; None is the Unity Editor. `draw` asks a game for `render_mode`."""
    launch = launch or Launch()
    engine = "Unity" if is_unity(source) else "Godot" if is_godot(source) else None
    warn_of_unused_settings(launch, engine, editor=is_editor(source))
    if launch.env.workers or launch.env.ray:
        return _in_workers(source, copies, launch)
    return _open_here(source, copies, launch, draw)


def _open_here(source: GameSource | None, copies: int, launch: Launch, draw: bool) -> Environment:
    if launch.env.env_kwargs and is_engine(source):
        raise PlaysmithError("env_kwargs are for a Python game. A build takes --env-args.")
    if is_unity(source):
        factory = _unity_factory(source, copies, launch)
    elif launch.side_channels:
        raise PlaysmithError("Only a Unity game has side channels. Leave side_channels out.")
    elif is_godot(source):
        factory = _godot_factory(str(source).removeprefix(_GODOT), copies, launch)
    else:
        factory = _factory(source, draw, launch.env.env_kwargs or {})
    try:
        games: list[Any] = [factory() for _ in range(copies)]
    except ImportError as error:
        raise PlaysmithError(f"The game cannot start: {error}. Install what it lacks.") from error
    except (AssertionError, LookupError, TypeError, ValueError) as error:
        if draw and "render" in str(error).lower():
            raise PlaysmithError(
                f"The game cannot draw: it refuses render_mode='rgb_array' ({error}). Give it that "
                "argument, and in that mode make render() return RGB bytes."
            ) from error
        if launch.env.env_kwargs:
            raise PlaysmithError(
                f"The game cannot be made with the env_kwargs {launch.env.env_kwargs} "
                f"({type(error).__name__}: {error}). Correct them, or clear them with {{}}."
            ) from error
        raise
    if len({id(game) for game in games}) < copies:
        raise PlaysmithError("The factory returned the same game twice. Make it build a new one.")
    environments: list[Environment]
    if _is_instance(games[0], "gymnasium", "Env"):
        from playsmith.envs.gym.gymnasium import GymnasiumEnvironment

        environments = [GymnasiumEnvironment(games)]
    else:
        environments = [_adapt(game, launch.env.share_policy) for game in games]
    if not launch.first_copy:  # so that only one worker warns
        warn_of_running_statistics(games[0])
        if launch.env.share_policy and not _is_instance(games[0], "pettingzoo", *_PETTINGZOO):
            warn_once(
                "share_policy is for PettingZoo, and has no effect on this game. Leave it out."
            )
    for environment in environments:
        environment.match_saved_specs(launch.saved)
        environment.closes_game = not is_ready(source)
    if len(environments) == 1:
        return environments[0]
    return (CopiesInTurns if launch.in_turns and is_engine(source) else Copies)(environments)


def _in_workers(source: GameSource | None, copies: int, launch: Launch) -> Environment:
    from playsmith.envs.workers import Worker

    if is_editor(source) or launch.side_channels:
        raise PlaysmithError(
            "Workers can serve neither an editor nor your own side channels. Leave out "
            "--workers and --ray: with --num-envs, each build has a process anyway."
        )
    number, workers = launch.env.workers or copies, []
    saved = {} if is_engine(source) else launch.saved()  # a worker may lack this machine's files
    alone = launch._replace(
        env=replace(launch.env, workers=0, ray=None), in_turns=False, saved=partial(dict, saved)
    )
    for first, end in pairwise(max(copies, number) * n // number for n in range(number + 1)):
        make = partial(_open_here, source, end - first, alone._replace(first_copy=first), False)
        workers.append(Worker(make, end - first, launch.env))
    return Copies(workers)


def _adapt(game: Any, share_policy: bool) -> Environment:
    if isinstance(game, Environment):
        return game
    if isinstance(game, Academy):
        return AcademyEnvironment(game)
    if _is_vector(game):
        from playsmith.envs.gym.vector import VectorEnvironment

        return VectorEnvironment(game)
    if _is_instance(game, "pettingzoo", *_PETTINGZOO):
        from playsmith.envs.gym.pettingzoo import ParallelEnvironment, TurnsEnvironment

        parallel = _is_instance(game, "pettingzoo", "ParallelEnv")
        return (ParallelEnvironment if parallel else TurnsEnvironment)(game, share_policy)
    if hasattr(game, "action_space") and not hasattr(game, "num_envs"):  # as in the `gym` package
        raise PlaysmithError(
            f"{type(game).__name__} is not a Gymnasium environment. Subclass gymnasium.Env, with "
            f"the spaces of gymnasium.spaces. {RESET_FIX} {STEP_FIX}"
        )
    raise PlaysmithError(
        f"The factory returned a {type(game).__name__}. It must return an Academy, a Gymnasium "
        "environment or a PettingZoo environment."
    )


def _is_instance(game: Any, module: str, *names: str) -> bool:
    """`isinstance` that imports nothing: a game of that class would have imported it."""
    loaded = sys.modules.get(module)
    return bool(loaded) and isinstance(game, tuple(getattr(loaded, name) for name in names))


def _unity_factory(source: Any, copies: int, launch: Launch) -> Callable[[], Environment]:
    from playsmith.envs.builds import find_build
    from playsmith.envs.unity.game import UnityGame

    build = None if source is None else find_build(source)
    if source is None and copies > 1:
        raise PlaysmithError("The Unity Editor is one game. For --num-envs, give a build as --env.")
    if source is not None and build is None:
        kind, colon, name = source.partition(":")
        guess = nearest(kind, _KINDS) if colon else None
        meant = f"game:{source}" if source in GAMES else guess and f"{guess}:{name}"
        hint = (
            f"Did you mean {meant}?" if meant else "There is no Unity build for this system there."
        )
        raise PlaysmithError(f"Unknown game {source!r}. {hint} The forms are {FORMS}.")
    workers = count(launch.first_copy)
    return lambda: UnityGame(build, next(workers), launch)


def _godot_factory(path: str, copies: int, launch: Launch) -> Callable[[], Environment]:
    from playsmith.envs.builds import find_build
    from playsmith.envs.godot.game import GodotGame

    build = find_build(path) if path else None
    if path and build is None:
        raise PlaysmithError(
            f"There is no exported Godot game for this system at {path}. Export it with Project > "
            "Export, or give `--env godot:` alone and press Play in the editor."
        )
    if not path and copies > 1:
        raise PlaysmithError("The Godot editor is one game. For --num-envs, give --env godot:PATH.")
    workers = count(launch.first_copy)
    return lambda: GodotGame(build, next(workers), launch)


def _factory(source: GameSource | None, draw: bool, given: dict[str, Any]) -> Callable[[], Any]:
    """The function that makes one copy of a Python game, with the arguments `given`."""
    if is_ready(source):
        return lambda: source
    if callable(source):
        return lambda: source(**deepcopy(given))
    if not isinstance(source, str):
        raise PlaysmithError(
            f"The game was given as a {type(source).__name__}. Pass its class, or a function that "
            "makes it. Only Gymnasium's own environments and vector environments may be ready-made."
        )
    kind, _, name = source.partition(":")
    drawing = {"render_mode": "rgb_array"} if draw else {}
    options = given | drawing
    if kind == "game":
        if name not in GAMES:
            raise PlaysmithError(f"There is no built-in game {name!r}. {suggest(name, GAMES)}")
        kind, name = "python", GAMES[name]
    if kind == "gym":
        return partial(_make_gymnasium, name, options)
    if kind == "pettingzoo" and "/" in name:
        return partial(_make_pettingzoo, name, options)
    if kind == "pettingzoo":
        module = _import(name)
        make = getattr(module, "parallel_env", None) or getattr(module, "env", None)
        if not callable(make):
            raise PlaysmithError(
                f"{name} has no parallel_env() and no env(). Name the game's own module, such as "
                "pettingzoo.classic.tictactoe_v3."
            )
        return lambda: make(**deepcopy(options))
    return _python_factory(name, given, drawing)


def _python_factory(name: str, given: dict[str, Any], drawing: dict[str, str]) -> Callable[[], Any]:
    module_name, _, attribute = name.rpartition(":")
    if not module_name:
        raise PlaysmithError(
            f"python:{name} names no factory. Write python:{name}:<class or function>."
        )
    module = _import(module_name)
    factory = getattr(module, attribute, None)
    if not callable(factory):
        names = [key for key, value in vars(module).items() if callable(value) and key[0] != "_"]
        raise PlaysmithError(
            f"Module {module_name!r} has no class or function {attribute!r}. "
            + suggest(attribute, names)
        )
    signature = inspect.signature(factory)
    options = given | (drawing if "render_mode" in signature.parameters else {})
    try:
        signature.bind(**options)
    except TypeError as error:
        raise PlaysmithError(
            f"{module_name}.{attribute} cannot be called "
            f"{f'with the env_kwargs {given}' if given else 'without arguments'} ({error}). It "
            f"takes ({', '.join(signature.parameters)}). Give --env-kwargs KEY=VALUE for each that "
            "has no default."
        ) from None
    return lambda: factory(**deepcopy(options))


def _make_gymnasium(name: str, options: dict[str, Any]) -> Any:
    import gymnasium

    if ":" in name:
        _import(name.partition(":")[0])
    try:
        # Playsmith's own checks cover every step, and name the sensor at fault.
        return gymnasium.make(name, **{"disable_env_checker": True} | deepcopy(options))
    except gymnasium.error.Error as error:
        raise PlaysmithError(f"Gymnasium cannot make {name!r}: {error}") from None


def _make_pettingzoo(name: str, options: dict[str, Any]) -> Any:
    """Make a game by its id in the registry that newer releases of PettingZoo have."""
    pettingzoo = _import("pettingzoo")
    try:
        kind = "aec"
        with suppress(Exception):  # the registry knows an id's other spellings, such as rps_v2
            found = pettingzoo.spec("parallel", name)
            kind, name = "parallel", found.id
        return pettingzoo.make(kind, name, **deepcopy(options))
    except Exception as error:  # its errors have no common base, and older releases no `make`
        raise PlaysmithError(f"PettingZoo cannot make {name!r}: {error}") from None


def _import(name: str) -> ModuleType:
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    name = name.removesuffix(".py")
    if not all(part.replace("-", "_").isidentifier() for part in name.split(".")):
        raise PlaysmithError(
            f"{name!r} is not a module name. Write it as in an import: folder.file."
        )
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise PlaysmithError(
            f"Cannot import {name!r}: there is no module {error.name!r}. Install it, or run "
            "Playsmith from the folder that holds it."
        ) from None
    except ImportError as error:
        raise PlaysmithError(f"Cannot import {name!r}: {error}. Install what it lacks.") from error
