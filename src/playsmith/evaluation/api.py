"""`playsmith.load` and `playsmith.evaluate`: a trained policy, called from Python."""

import logging
import math
import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from playsmith.config import load_config
from playsmith.envs.gym.space_json import space_from_json
from playsmith.envs.gym.spaces import Space
from playsmith.envs.opening import GameSource, is_ready
from playsmith.errors import PlaysmithError
from playsmith.evaluation.episodes import episode_rewards
from playsmith.evaluation.game_spaces import GameSpaces
from playsmith.evaluation.model_source import ModelSource, open_game, open_policy
from playsmith.evaluation.players import one_player, play
from playsmith.results.folder import RunFolder
from playsmith.runtime.bundle import Bundle, is_bundle, is_harmless
from playsmith.runtime.policy import OnnxPolicy, damaged_model, read_model
from playsmith.spec import Array, BehaviorSpec

_log = logging.getLogger(__name__)
# What NumPy and Gymnasium raise for JSON that is no space.
_BAD_RECORD = (
    AssertionError,
    AttributeError,
    LookupError,
    OverflowError,
    RecursionError,
    TypeError,
    ValueError,
)


class Policy:
    """One behavior's trained policy. `playsmith.load` makes it."""

    def __init__(self, source: Path, env: Any, seed: int | None) -> None:
        self._source = source
        if is_bundle(source):
            path, model = source, Bundle(source).freeze()
        else:
            path = source if source.is_file() else _only_model(source)
            model = read_model(path)
        self._open = partial(open_policy, path, model)
        self._rng = np.random.default_rng(seed)
        player = self._open(deterministic=False, rng=self._rng)
        spaces_for = partial(GameSpaces, str(path), player.spec, foreign=not player.behavior)
        if env is None and player.spec.spaces:
            try:
                self._spaces = spaces_for(_recorded_spaces(player.spec))
            except _BAD_RECORD:
                raise damaged_model(path) from None
        else:
            given = _named_spaces(source, player) if env is None else _spaces_of(env)
            self._spaces = spaces_for(given)
        self._sampling = self._fitted(player)

    @cached_property
    def _best(self) -> OnnxPolicy:
        return self._fitted(self._open(deterministic=True, rng=self._rng))

    def _fitted(self, player: OnnxPolicy) -> OnnxPolicy:
        player.require_fit("of that env", self._spaces.spec)
        return player

    def predict(
        self,
        observation: Any,
        state: tuple[Array, ...] | None = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[Any, tuple[Array, ...] | None]:
        """The action for one observation, or the actions for a batch, and the next `state`.

        Args:
            observation: In the game's own space. A batch has a first axis in every part.
            state: What the previous call returned. It is None for a policy without memory.
            episode_start: For each row, whether its episode begins here, which clears its memory.
            deterministic: Whether to take the best action in place of a sample.
            action_masks: For each row, the flags of all branches, true where a choice is allowed.

        Raises:
            PlaysmithError: If an argument has the wrong shape. It names the right one.
        """
        player = self._best if deterministic else self._sampling
        sensors, batched = self._spaces.observations(observation)
        count, size = len(sensors[0]), player.signature.memory_size
        mask = self._spaces.mask(observation, action_masks, count, batched)
        memory = np.zeros((count, size), np.float32)
        if size and state is not None:
            _recall(memory, state, episode_start)
        actions, memory = player.act(sensors, mask, memory)
        return self._spaces.actions(actions, batched), (memory,) if size else None

    def __repr__(self) -> str:
        return f"playsmith.load({str(self._source)!r})"


class Score(TypedDict):
    """One behavior's result, as `playsmith eval --json` prints it."""

    episodes: int
    mean_reward: float
    std_reward: float


def load(model: str | os.PathLike[str], *, env: Any = None, seed: int | None = None) -> Policy:
    """Load a policy to call `predict` on. It does not import JAX.

    Args:
        model: A run folder with one behavior, an `.onnx` policy or a bundle.
        env: A Gymnasium environment whose spaces to use, for a model that does not record its own.
        seed: Makes the sampled actions repeat.
    """
    return Policy(Path(model).expanduser(), env, seed)


def evaluate(
    model: Policy | str | os.PathLike[str],
    env: GameSource | os.PathLike[str] | None = None,
    episodes: int = 100,
    *,
    env_kwargs: Mapping[str, Any] | None = None,
    seed: int = 0,
    deterministic: bool = False,
) -> dict[str, Score]:
    """Score a model as `playsmith eval` does, and give each behavior's result.

    Args:
        model: A loaded policy, or whatever that command takes as its MODEL.
        env: As in `playsmith.train`. Left out, it is the run's or the bundle's own game.
        env_kwargs: Arguments for the game, in place of the run's own.
    """
    for name, number, least in ("episodes", episodes, 1), ("seed", seed, 0):
        if not (isinstance(number, int | np.integer) and number >= least):
            raise PlaysmithError(
                f"{name} must be a whole number of at least {least}, not {number!r}."
            )
    env = os.fspath(env) if isinstance(env, os.PathLike) else env
    if env_kwargs and is_ready(env):
        raise PlaysmithError("A ready environment takes no env_kwargs. Give them as you make it.")
    path = model._source if isinstance(model, Policy) else model  # noqa: SLF001
    source = ModelSource(
        os.path.expanduser(path),  # noqa: PTH111  `./random` is a folder
        env_path=env if isinstance(env, str) else None,
        env_kwargs=env_kwargs,
    )
    if env is None and source.settings.env_settings.env_path is None:
        raise PlaysmithError(
            f"{path} does not name its game, so give that as env. For the Unity Editor, run "
            "`playsmith eval`."
        )
    with open_game(source.settings, source=env) as game:
        if isinstance(model, Policy):  # its file may have changed since
            rng = np.random.default_rng([seed, 1])
            player = model._open(deterministic=deterministic, rng=rng)  # noqa: SLF001
            players = one_player(game, player.behavior or player.path.stem, player)
        else:
            players = source.players(game, seed, deterministic)
        rewards = episode_rewards(play(game, players, int(seed), source.parameters), episodes)
    return {
        name: Score(
            episodes=len(each), mean_reward=float(each.mean()), std_reward=float(each.std())
        )
        for name, each in rewards.items()
    }


def _only_model(run: Path) -> Path:
    if not run.is_dir():
        RunFolder.find(run, ", a bundle or an .onnx file")
    models = RunFolder(run).final_models()
    if len(models) > 1:
        listed = ", ".join(map(str, models))
        raise PlaysmithError(f"{run} has several behaviors. Load one of these: {listed}.")
    if not models:
        raise PlaysmithError(
            f"{run} holds no model. Give a run that has reached a checkpoint, a bundle or an "
            ".onnx file."
        )
    return models[0]


def _spaces_of(env: Any) -> tuple[Space, Space]:
    prefix = "single_" if hasattr(env, "single_action_space") else ""
    seen, done = (getattr(env, f"{prefix}{x}_space", None) for x in ("observation", "action"))
    if not (hasattr(seen, "sample") and hasattr(done, "sample")):
        raise PlaysmithError(
            f"env must be a Gymnasium environment, not a {type(env).__name__}. Make one with "
            "gymnasium.make, or leave it out."
        )
    return seen, done  # type: ignore[return-value]


def _recorded_spaces(spec: BehaviorSpec) -> tuple[Space, Space]:
    """The spaces that a model records. None can be larger than all that its policy reads."""
    most = sum(map(math.prod, spec.observation_shapes.values()))
    most += spec.actions.continuous + spec.actions.choices
    saved = spec.spaces or {}
    return space_from_json(saved["observation"], most), space_from_json(saved["action"], most)


def _named_spaces(source: Path, player: OnnxPolicy) -> tuple[Space, Space] | None:
    """The spaces of the Gymnasium game that a run or a bundle names, if it does."""
    game = None
    if is_bundle(source):
        game = Bundle(source).game
    elif player.behavior and (config := RunFolder(player.path.parent).configuration).is_file():
        env = load_config(config).env_settings
        game = None if env.env_kwargs else env.env_path
    if game and game.startswith("gym:") and is_harmless(game):
        import gymnasium

        with suppress(gymnasium.error.Error), gymnasium.make(game.removeprefix("gym:")) as made:
            return _spaces_of(made)
    named_so = player.spec.observations[0].name.partition(".")[0] == "observation"
    if player.format_version == 1 and named_so and not (game or "").startswith("game:"):
        _log.warning(
            f"{player.path} does not record a Gymnasium game's spaces, so its continuous actions "
            "are from -1 to 1 and its choices count from 0. If it was trained on one, give "
            "playsmith.load that game as env."
        )
    if player.signature.version == 2 and player.spec.actions.branches:
        _log.warning(
            f"{player.path} is from an ML-Agents that did not record its branches, so its choices "
            "are taken as one branch. If it has several, give playsmith.load its game as env."
        )
    return None


def _recall(memory: Array, state: Any, episode_start: ArrayLike | None) -> None:
    """Fill `memory` from `state`, but for the rows whose episodes begin."""
    if not (isinstance(state, tuple | list) and [np.shape(x) for x in state] == [memory.shape]):
        raise PlaysmithError(
            f"state must be None, or what predict last returned for these {len(memory)} rows: a "
            f"tuple of one array with the shape {memory.shape}."
        )
    memory[:] = state[0]
    if episode_start is not None:
        if (starts := np.asarray(episode_start, bool).ravel()).size not in (1, len(memory)):
            raise PlaysmithError(f"episode_start must have the shape ({len(memory)},).")
        memory[np.broadcast_to(starts, len(memory))] = 0
