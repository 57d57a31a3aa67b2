"""A Unity game for other trainers, through PettingZoo's and Gymnasium's interfaces."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces

from playsmith.envs.base import Environment
from playsmith.envs.gym.spaces import action_space_of
from playsmith.envs.launch import Launch
from playsmith.envs.opening import open_environment
from playsmith.envs.side_channel import SideChannel
from playsmith.errors import PlaysmithError, suggest
from playsmith.settings.game import EngineSettings, EnvSettings
from playsmith.spec import ActionSpec, BehaviorSpec, ObservationSpec
from playsmith.steps import Actions, Decisions, Steps, Terminals

try:
    from pettingzoo import ParallelEnv
except ImportError:  # Gymnasium's adapter is built on this one, and must work without PettingZoo
    ParallelEnv = object


def unity_pettingzoo(
    build: str | os.PathLike[str] | None = None,
    *,
    side_channels: Sequence[SideChannel] = (),
    **settings: Any,
) -> "UnityParallel":
    """A Unity game as a PettingZoo parallel environment. With no `build`, the Editor.

    `settings` are keys of the config's `env_settings` and `engine_settings`.
    """
    keys = [{field.name for field in fields(cls)} for cls in (EnvSettings, EngineSettings)]
    valid = (keys[0] | keys[1]) - {"env_path", "num_envs", "workers", "ray"}
    for key in settings.keys() - valid:
        raise PlaysmithError(f"There is no setting {key!r}. {suggest(key, valid)}")
    env, engine = ({key: settings[key] for key in each & settings.keys()} for each in keys)
    if not build:
        env.setdefault("editor_port", env.get("base_port"))
    env["max_lifetime_restarts"] = 0  # the other trainer would not know that its episodes had gone
    launch = Launch(EnvSettings(**env), EngineSettings(**engine), None, side_channels)
    game = open_environment(os.fspath(build) if build else None, launch=launch)
    return UnityParallel(game, max(0, launch.env.seed))


def unity_gymnasium(
    build: str | os.PathLike[str] | None = None,
    *,
    side_channels: Sequence[SideChannel] = (),
    **settings: Any,
) -> "UnitySingle":
    """A Unity game with one agent as a Gymnasium environment.

    Its arguments are those of `unity_pettingzoo`.
    """
    return UnitySingle(unity_pettingzoo(build, side_channels=side_channels, **settings))


class UnityParallel(ParallelEnv):  # type: ignore[misc]
    """A Unity game as a PettingZoo parallel environment.

    An episode lasts until each agent has ended once. Meanwhile, those that have stand still.
    An agent's info has its `action_mask`, and `decides`: false if its action will be ignored.
    """

    metadata: ClassVar[dict[str, Any]] = {"name": "unity", "render_modes": []}
    render_mode = None

    def __init__(self, game: Environment, seed: int) -> None:
        self.agents: list[str] = []
        self.possible_agents: list[str] = []
        self._game = game
        self._spaces: dict[str, tuple[spaces.Space[Any], spaces.Space[Any]]] = {}
        self._observations: dict[str, Any] = {}
        self._infos: dict[str, Any] = {}
        self._ended: set[str] = set()
        try:
            self._read_steps(game.reset(seed, {}))
        except BaseException:
            game.close()
            raise
        self._untouched = True

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self._spaces[agent][0]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self._spaces[agent][1]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        """Numbers among `options` are environment parameters. Unity takes a seed only at launch."""
        parameters = {k: v for k, v in (options or {}).items() if isinstance(v, int | float)}
        if parameters or not self._untouched:
            self.agents, self._ended = [], set()
            self._read_steps(self._game.reset(0, parameters))
        while not self.agents:
            self._advance({})
        self._untouched = False
        return _select(self._observations, self.agents), _select(self._infos, self.agents)

    def step(self, actions: Mapping[str, Any]) -> tuple[Any, ...]:
        before = list(self.agents)
        rewards, endings = self._advance(actions)
        while before and not rewards:  # only agents that are out of this episode have reported
            rewards, endings = self._advance({})
        names = list(dict.fromkeys(before + self.agents))
        return (
            _select(self._observations, names),
            {name: rewards.get(name, 0.0) for name in names},
            {name: endings.get(name) is False for name in names},
            {name: endings.get(name) is True for name in names},
            _select(self._infos, names),
        )

    def close(self) -> None:
        self._game.close()

    def _advance(self, chosen: Mapping[str, Any]) -> tuple[dict[str, float], dict[str, bool]]:
        batches = {}
        for behavior, (decisions, _) in self._latest.items():
            spec = self._game.specs[behavior].actions
            batch = batches[behavior] = Actions.of(None, None, len(decisions.agent), spec)
            for row, agent in enumerate(decisions.agent):
                if (name := f"{behavior}_{agent}") in chosen and name not in self._ended:
                    batch.continuous[row], batch.discrete[row] = _split(chosen[name], spec)
        return self._read_steps(self._game.step(batches))

    def _read_steps(self, latest: dict[str, Steps]) -> tuple[dict[str, float], dict[str, bool]]:
        """Take in a step. Gives the rewards, and whether each agent that ended was truncated."""
        self._latest, rewards, endings = latest, {}, {}
        self._infos = {name: info | {"decides": False} for name, info in self._infos.items()}
        for behavior, (decisions, terminals) in latest.items():
            batch: Decisions | Terminals
            for batch in terminals, decisions:
                for row, agent in enumerate(batch.agent):
                    name = f"{behavior}_{agent}"
                    if name in self._ended or (batch is terminals and name not in self.agents):
                        continue
                    self._read_row(name, self._game.specs[behavior], batch, row)
                    rewards[name] = float(batch.reward[row] + batch.group_reward[row])
                    if batch is terminals:
                        endings[name] = bool(terminals.truncated[row])
                        self.agents.remove(name)
                        self._ended.add(name)
        return rewards, endings

    def _read_row(
        self, name: str, spec: BehaviorSpec, batch: Decisions | Terminals, row: int
    ) -> None:
        if name not in self._spaces:
            boxes = [_box(sensor) for sensor in spec.observations]
            seen = boxes[0] if len(boxes) == 1 else spaces.Tuple(boxes)
            self._spaces[name] = seen, action_space_of(spec.actions)
            self.possible_agents.append(name)
        if name not in self.agents:
            self.agents.append(name)
        values = [each[row].copy() for each in batch.observations]
        values = [each.transpose(1, 2, 0) if each.ndim == 3 else each for each in values]
        self._observations[name] = values[0] if len(values) == 1 else tuple(values)
        if isinstance(batch, Decisions):
            mask = {"action_mask": batch.mask[row].astype(np.int8)} if batch.mask.size else {}
            self._infos[name] = mask | {"decides": True, "team": int(batch.team[row])}


class UnitySingle(gymnasium.Env[Any, Any]):
    """A Unity game with one agent as a Gymnasium environment."""

    def __init__(self, game: UnityParallel) -> None:
        self._game = game
        self.observation_space = game.observation_space(self._agent())
        self.action_space = game.action_space(self._agent())

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        observations, infos = self._game.reset(seed, options)
        return observations[self._agent()], infos[self._agent()]

    def step(self, action: Any) -> Any:
        agent = self._agent()
        return tuple(part[agent] for part in self._game.step({agent: action}))

    def close(self) -> None:
        self._game.close()

    def _agent(self) -> str:
        if not self._game.agents:
            raise gymnasium.error.ResetNeeded("The episode has ended. Call reset().")
        if len(self._game.agents) > 1:
            self.close()
            raise PlaysmithError(
                f"The game has {len(self._game.agents)} agents, and a Gymnasium environment has "
                "one. Leave one in the scene, or use unity_pettingzoo."
            )
        return self._game.agents[0]


def _select(values: dict[str, Any], names: list[str]) -> dict[str, Any]:
    return {name: values[name] for name in names}


def _box(sensor: ObservationSpec) -> spaces.Box:
    shape = (*sensor.shape[1:], sensor.shape[0]) if sensor.rank == 3 else sensor.shape
    return (
        spaces.Box(0, 255, shape, np.uint8) if sensor.pixels else spaces.Box(-np.inf, np.inf, shape)
    )


def _split(action: Any, spec: ActionSpec) -> tuple[Any, Any]:
    if spec.continuous and spec.branches:
        return action[0], action[1]
    return (action, ()) if spec.continuous else ((), action)
