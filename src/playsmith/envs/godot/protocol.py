"""Turns the plugin's messages into steps, and actions into its messages."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt, ValidationError, field_validator

from playsmith.envs.godot.connection import MOST_MESSAGE_BYTES, BadMessageError
from playsmith.settings.game import EnvSettings, ImageOrder
from playsmith.spec import ActionPart, ActionSpec, Array, BehaviorSpec, ObservationSpec
from playsmith.steps import Actions, Decisions, Steps, Terminals

HANDSHAKE = {"type": "handshake", "major_version": "0", "minor_version": "7"}
_LAST_OBSERVATION, _TRUNCATED = "terminal_observation", "TimeLimit.truncated"
_MOST_CHANNELS = 4
_Size = Annotated[int, Field(ge=1, le=2**16)]


class _Action(BaseModel):
    action_type: Literal["continuous", "discrete"]
    size: _Size


class _Category(BaseModel):
    """An observation that is one of `size` whole numbers, and is read as a one-hot vector."""

    space: Literal["discrete"]
    size: _Size

    def spec(self, name: str) -> ObservationSpec:
        return ObservationSpec(name, (self.size,))

    def read(self, name: str, values: list[Any], order: ImageOrder) -> Array:
        hot = np.array(values, np.float32).reshape(len(values), 1) == np.arange(self.size)
        if not hot.any(axis=1).all():
            raise ValueError
        return np.asarray(hot, np.float32)


class _Box(BaseModel):
    """An array of numbers, or if its name has "2d" an image, as bytes in hexadecimal."""

    space: Literal["box"]
    size: list[NonNegativeInt]

    @field_validator("size")
    @classmethod
    def _fits_in_a_message(cls, size: list[int]) -> list[int]:
        if math.prod(filter(None, size)) > MOST_MESSAGE_BYTES:
            raise ValueError(f"it is over the limit of {MOST_MESSAGE_BYTES >> 20} MiB")
        return size

    def spec(self, name: str) -> ObservationSpec:
        if "2d" not in name:
            return ObservationSpec(name, (math.prod(self.size),))
        *others, height, width = 1, 1, *self.size
        shape = math.prod(others), height, width
        if shape[0] > _MOST_CHANNELS >= width:
            shape = width, shape[0], height
        return ObservationSpec(name, shape, pixels=True)

    def read(self, name: str, values: list[Any], order: ImageOrder) -> Array:
        sensor, count = self.spec(name), len(values)
        if not sensor.pixels:
            return np.array(values, np.float32).reshape(count, *sensor.shape)
        data = np.stack([np.frombuffer(bytes.fromhex(each), np.uint8) for each in values])
        if order == "chw":
            return data.reshape(count, *sensor.shape)
        # The plugin's cameras declare their channels first, but Godot keeps a pixel's together.
        channels, height, width = sensor.shape
        return data.reshape(count, height, width, channels).transpose(0, 3, 1, 2).copy()


_Observations = dict[str, Annotated[_Box | _Category, Field(discriminator="space")]]


class _EnvInfo(BaseModel):
    n_agents: _Size
    observation_space: list[_Observations]
    action_space: list[dict[str, _Action]]
    agent_policy_names: list[str] | None = None


class _Policy:
    """The agents that share a policy name, which are one behavior."""

    def __init__(
        self, agents: list[int], sensors: _Observations, actions: dict[str, _Action]
    ) -> None:
        parts = (ActionPart(k, v.size, v.action_type == "discrete") for k, v in actions.items())
        observations = tuple(sensor.spec(name) for name, sensor in sensors.items())
        self.agents, self.sensors = agents, sensors
        self.spec = BehaviorSpec(observations, ActionSpec.of_parts(tuple(parts)))
        self.no_terminals = Steps.empty(self.spec).terminals
        self.latest: tuple[Array, ...] = ()  # the observations of its latest decisions

    def observe(self, seen: list[Any], order: ImageOrder) -> tuple[Array, ...]:
        arrays = []
        for name, sensor in self.sensors.items():
            try:
                arrays.append(sensor.read(name, [each[name] for each in seen], order))
            except (LookupError, TypeError, ValueError, OverflowError):
                raise BadMessageError(
                    f"the observation {name!r} is not the {sensor.space} of size {sensor.size} "
                    "that was declared",
                    "Make get_obs() always give what get_obs_space() says: plain numbers, with no "
                    "Vector2 or Vector3, or for a name with '2d' in it, bytes in hexadecimal.",
                ) from None
        return tuple(arrays)


class GodotProtocol:
    """The agents of one game, from its `env_info` message. An agent's id is its place in lists."""

    def __init__(self, message: Any, settings: EnvSettings) -> None:
        info = _read_env_info(message)
        self._order, self._timeouts = settings.image_order, settings.endings_are_timeouts
        self._count = info.n_agents
        self._policies: dict[str, _Policy] = {}
        self._just_reset = False
        names = info.agent_policy_names or ["shared_policy"] * self._count
        spaces = info.observation_space, info.action_space
        if {len(each) for each in (names, *spaces)} != {self._count}:
            raise _not_the_plugin(f"it does not describe each of its {self._count} agents")
        for agent, (name, sensors, actions) in enumerate(zip(names, *spaces, strict=True)):
            own = _Policy([], sensors, actions)
            policy = self._policies.setdefault(name, own)
            if (policy.sensors, policy.spec.actions.parts) != (sensors, own.spec.actions.parts):
                raise BadMessageError(
                    f"agents {policy.agents[0]} and {agent} both have the policy name {name!r}, "
                    "but differ in their observations or actions",
                    "Give each kind of AIController its own Policy Name.",
                )
            policy.agents.append(agent)
        self.specs = {name: policy.spec for name, policy in self._policies.items()}
        self.categories = {
            name for each in spaces[0] for name in each if isinstance(each[name], _Category)
        }

    def action_message(self, actions: Mapping[str, Actions]) -> dict[str, Any]:
        answers: list[Any] = [None] * self._count
        for name, policy in self._policies.items():
            continuous, discrete = actions[name]
            columns = {
                part.name: (discrete[:, at] if part.discrete else continuous[:, at]).tolist()
                for part, at in policy.spec.actions.part_columns
            }
            for agent, *values in zip(policy.agents, *columns.values(), strict=True):
                answers[agent] = dict(zip(columns, values, strict=True))
        return {"type": "action", "action": answers}

    def read(self, message: Any, kind: str) -> tuple[dict[str, Steps], dict[str, Array]]:
        """The steps in a `reset` or `step` message, and the agents that have lost an episode."""
        seen, reward, done, info = self._columns(message, kind)
        steps, lost = {}, {}
        for name, policy in self._policies.items():
            agent, count = np.array(policy.agents), len(policy.agents)
            rewards, ended = reward[agent], done[agent]
            terminals = policy.no_terminals
            if self._just_reset and ended.any():
                # The plugin leaves `done` set through a reset, and many games set it for one.
                lost[name] = agent[ended]
            elif ended.any():
                terminals = self._terminals(policy, np.flatnonzero(ended), rewards, info)
            rewards[ended] = 0
            policy.latest = policy.observe([seen[each] for each in policy.agents], self._order)
            mask = np.ones((count, policy.spec.actions.choices), bool)
            zeros, nothing = np.zeros(count, np.int64), np.zeros(count, np.float32)
            decisions = Decisions(agent, policy.latest, rewards, mask, zeros, zeros, nothing)
            steps[name] = Steps(decisions, terminals)
        self._just_reset = kind == "reset"
        return steps, lost

    def _columns(self, message: Any, kind: str) -> tuple[list[Any], Array, Array, list[Any]]:
        """Each agent's observations, reward, `done` and `info`."""
        count = self._count
        _require_type(message, kind)
        given = {"info": [{}] * count} | message
        if kind == "reset":
            given |= {"reward": [0] * count, "done": [False] * count}
        for key in "obs", "reward", "done", "info":
            if not isinstance(given.get(key), list) or len(given[key]) != count:
                raise _not_the_plugin(f"its {key!r} is not a list for {count} agents")
        try:
            reward = np.array(given["reward"], np.float32).reshape(count)
            pairs = zip(given["done"], given["info"], strict=True)
            done = np.array([bool(own.get(_TRUNCATED) or flag) for flag, own in pairs])
        except (AttributeError, TypeError, ValueError, OverflowError):
            raise BadMessageError(
                "a reward is not a number, or an info is not a dictionary",
                "Check what get_reward() and get_info() return.",
            ) from None
        return given["obs"], reward, done, given["info"]

    def _terminals(self, policy: _Policy, rows: Array, reward: Array, info: list[Any]) -> Terminals:
        """The `obs` beside a `done` is from after the reset, so it is never the last observation.

        Where `info` does not give that one, the observation before it stands in.
        """
        agent, count = np.array(policy.agents)[rows], len(rows)
        last, truncated = tuple(sensor[rows] for sensor in policy.latest), np.zeros(count, bool)
        for row, own in enumerate(info[each] for each in agent):
            if sent := own.get(_LAST_OBSERVATION):
                for column, values in zip(last, policy.observe([sent], self._order), strict=True):
                    column[row] = values[0]
            truncated[row] = bool(own.get(_TRUNCATED, self._timeouts and not sent))
        zeros, nothing = np.zeros(count, np.int64), np.zeros(count, np.float32)
        mask = np.ones((count, policy.spec.actions.choices), bool)
        return Terminals(agent, last, reward[rows], truncated, zeros, zeros, nothing, mask)


def _read_env_info(message: Any) -> _EnvInfo:
    _require_type(message, "env_info")
    # Old plugins give one pair of spaces for all agents.
    old = [
        key for key in ("observation_space", "action_space") if isinstance(message.get(key), dict)
    ]
    try:
        info = _EnvInfo.model_validate(message | {key: [message[key]] for key in old})
    except ValidationError as error:
        first = error.errors()[0]
        raise BadMessageError(
            f"{'.'.join(map(str, first['loc']))}: {first['msg']}",
            "Check that the scene has an AIController that is training, and what its "
            "get_obs_space() and get_action_space() return.",
        ) from None
    return info.model_copy(update={key: getattr(info, key) * info.n_agents for key in old})


def _require_type(message: Any, kind: str) -> None:
    if not (isinstance(message, dict) and message.get("type") == kind):
        raise _not_the_plugin(f"its type is not {kind!r}")


def _not_the_plugin(problem: str) -> BadMessageError:
    return BadMessageError(problem, "Use the Sync node of Godot RL Agents, as the plugin has it.")
