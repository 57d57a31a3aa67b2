"""PettingZoo games as an Environment."""

import re
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

from playsmith.envs.base import Environment
from playsmith.envs.spaces import SpaceCodec
from playsmith.errors import PlaysmithError
from playsmith.settings.parameters import Parameters, Values
from playsmith.spec import Array, BehaviorSpec
from playsmith.steps import Actions, Steps, StepsBuilder
from playsmith.steps.builder import Ties


class _Member(NamedTuple):
    id: int
    codec: SpaceCodec
    rows: StepsBuilder
    ties: Ties

    def ask(self, observation: Any, reward: Any, info: Any) -> None:
        mask = self.codec.mask(observation, info or {})
        self.rows.decision(self.id, self.codec.encode(observation), reward, mask, self.ties)

    def end(self, observation: Any, reward: Any, truncated: bool) -> None:
        self.rows.terminal(self.id, self.codec.encode(observation), reward, truncated, self.ties)


class PettingZooGame(Environment):
    """Agents share a behavior when their spaces fit and their names differ only by a number.

    Each behavior is a group and a team. In a game with only one, each agent is a team.
    """

    def __init__(self, game: Any) -> None:
        self._game = game
        self._members: dict[Any, _Member] = {}
        self._rows: dict[str, StepsBuilder] = {}
        self._parameters = Parameters()
        metadata = getattr(game, "metadata", {})
        self.frames_per_second = metadata.get("render_fps") or self.frames_per_second
        for name in getattr(game, "possible_agents", ()):
            self._member(name)
        if len(self._rows) == 1:
            for name, member in self._members.items():
                self._members[name] = member._replace(ties=member.ties._replace(team=member.id))

    @property
    def specs(self) -> Mapping[str, BehaviorSpec]:
        return {behavior: rows.spec for behavior, rows in self._rows.items()}

    def reset(self, seed: int, parameters: Values) -> dict[str, Steps]:
        self._parameters._configure(parameters, seed)
        self._restart(seed)
        return self._build()

    def set_parameters(self, parameters: Values) -> None:
        self._parameters._configure(parameters)

    def render(self) -> Array | None:
        drawn = getattr(self._game, "render_mode", None) == "rgb_array"
        return self._game.render() if drawn else None

    def close(self) -> None:
        self._game.close()

    @abstractmethod
    def _restart(self, seed: int | None) -> None: ...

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
            side = list(self._rows).index(behavior)
            self._members[name] = _Member(len(self._members), codec, rows, Ties(side, side + 1))
        return self._members[name]


class ParallelEnvironment(PettingZooGame):
    _waiting: dict[Any, Any]  # the observation of each agent that owes an action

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
                cut = bool(truncations.get(name)) and not terminations.get(name)
                self._members[name].end(
                    observations.get(name, previous), rewards.get(name, 0.0), cut
                )
        if playing:
            self._ask(playing, observations, rewards, infos)
        else:
            self._restart(None)
        return self._build()

    def _restart(self, seed: int | None) -> None:
        observations, infos = self._game.reset(seed=seed, options=dict(self._parameters) or None)
        self._ask(self._game.agents, observations, {}, infos)

    def _ask(self, names: Any, observations: Any, rewards: Any, infos: Any) -> None:
        self._waiting = {}
        for name in names:
            if name not in observations:
                raise PlaysmithError(
                    f"The game lists {name!r} among its agents but gave it no observation. "
                    "Return one for every agent that is still playing."
                )
            self._member(name).ask(observations[name], rewards.get(name, 0.0), infos.get(name))
            self._waiting[name] = observations[name]
