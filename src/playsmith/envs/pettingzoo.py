"""A PettingZoo parallel game as an Environment."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from playsmith.envs.base import Environment
from playsmith.envs.spaces import SpaceCodec
from playsmith.errors import PlaysmithError
from playsmith.spec import Array, BehaviorSpec
from playsmith.steps import Actions, Steps, StepsBuilder


class _Member(NamedTuple):
    id: int
    codec: SpaceCodec
    rows: StepsBuilder


class PettingZooEnvironment(Environment):
    """Agents share a behavior when their spaces fit and their names differ only by a number."""

    def __init__(self, game: Any) -> None:
        self._game = game
        self._members: dict[Any, _Member] = {}
        self._rows: dict[str, StepsBuilder] = {}
        self._waiting: dict[Any, Any] = {}  # the observation of each agent that owes an action
        self._options: dict[str, float] | None = None
        metadata = getattr(game, "metadata", {})
        self.frames_per_second = metadata.get("render_fps") or self.frames_per_second
        for name in getattr(game, "possible_agents", ()):
            self._member(name)

    @property
    def specs(self) -> Mapping[str, BehaviorSpec]:
        return {behavior: rows.spec for behavior, rows in self._rows.items()}

    def reset(self, seed: int, parameters: Mapping[str, float]) -> dict[str, Steps]:
        self._options = dict(parameters) or None
        self._restart(seed)
        return self._build()

    def step(self, actions: Mapping[str, Actions]) -> dict[str, Steps]:
        rows = {behavior: zip(*batch, strict=True) for behavior, batch in actions.items()}
        chosen = {}
        for name in self._waiting:
            member = self._members[name]
            continuous, discrete = next(rows[member.rows.behavior])
            (chosen[name],) = member.codec.decode(Actions(continuous[None], discrete[None]))
        observations, rewards, terminations, truncations, infos = self._game.step(chosen)

        ended = {name for flags in (terminations, truncations) for name in flags if flags[name]}
        playing = dict.fromkeys(name for name in self._game.agents if name not in ended)
        for name, previous in self._waiting.items():
            if name not in playing:
                member = self._members[name]
                last = member.codec.encode(observations.get(name, previous))
                cut = bool(truncations.get(name)) and not terminations.get(name)
                member.rows.terminal(member.id, last, rewards.get(name, 0.0), cut)
        if playing:
            self._ask(playing, observations, rewards, infos)
        else:
            self._restart(None)
        return self._build()

    def render(self) -> Array | None:
        drawn = getattr(self._game, "render_mode", None) == "rgb_array"
        return self._game.render() if drawn else None

    def close(self) -> None:
        self._game.close()

    def _restart(self, seed: int | None) -> None:
        observations, infos = self._game.reset(seed=seed, options=self._options)
        self._ask(self._game.agents, observations, {}, infos)

    def _ask(self, names: Any, observations: Any, rewards: Any, infos: Any) -> None:
        self._waiting = {}
        for name in names:
            if name not in observations:
                raise PlaysmithError(
                    f"The game lists {name!r} among its agents but gave it no observation. "
                    "Return one for every agent that is still playing."
                )
            member, observation = self._member(name), observations[name]
            mask = member.codec.mask(observation, infos.get(name) or {})
            sensors = member.codec.encode(observation)
            member.rows.decision(member.id, sensors, rewards.get(name, 0.0), mask)
            self._waiting[name] = observation

    def _build(self) -> dict[str, Steps]:
        return {behavior: rows.build() for behavior, rows in self._rows.items() if rows}

    def _member(self, name: Any) -> _Member:
        if name not in self._members:
            behavior = re.sub(r"[_\- ]?\d+$", "", str(name)) or "agent"
            spaces = self._game.observation_space(name), self._game.action_space(name)
            codec = SpaceCodec(behavior, *spaces)
            if behavior in self._rows and not self._rows[behavior].spec.fits(codec.spec):
                behavior = str(name) if str(name) != behavior else f"{name}_"
            rows = self._rows.setdefault(behavior, StepsBuilder(behavior, codec.spec))
            self._members[name] = _Member(len(self._members), codec, rows)
        return self._members[name]
