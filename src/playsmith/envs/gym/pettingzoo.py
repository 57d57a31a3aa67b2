"""A PettingZoo game, parallel or turn-based, as an Environment."""

import re
from abc import abstractmethod
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from playsmith.envs.gym import old_api
from playsmith.envs.gym.base import GymEnvironment
from playsmith.envs.gym.spaces import SpaceCodec
from playsmith.errors import PlaysmithError
from playsmith.settings.parameters import Values
from playsmith.spec import BehaviorSpec
from playsmith.steps import Actions, Steps, StepsBuilder
from playsmith.steps.builder import Membership


class _Member(NamedTuple):
    """One agent, and where its rows go."""

    id: int
    codec: SpaceCodec
    rows: StepsBuilder
    membership: Membership

    def ask(self, observation: Any, reward: Any, info: Any) -> None:
        sensors, mask = self.codec.encode(observation), self.codec.mask(observation, info or {})
        self.rows.decision(self.id, sensors, reward, mask, self.membership)

    def end(self, observation: Any, reward: Any, truncated: bool, info: Any) -> None:
        sensors = self.codec.encode(observation)
        mask = partial(self.codec.mask, observation, info or {})
        self.rows.terminal(self.id, sensors, reward, truncated, self.membership, mask)


class PettingZooGame(GymEnvironment):
    """A PettingZoo game, whose agents are sorted into sides.

    Agents are on one side when their spaces fit and their names differ only by a number. Each side
    is a group and a team. In a game with only one, each agent is a team. A side is also a
    behavior, unless `share_policy` puts it with an earlier side whose spaces fit.
    """

    def __init__(self, game: Any, share_policy: bool = False) -> None:
        self._share_policy = share_policy
        super().__init__(game)

    @property
    def specs(self) -> Mapping[str, BehaviorSpec]:
        return {rows.behavior: rows.spec for rows in self._sides.values()}

    def describe_sensors(self, behavior: str) -> list[str]:
        member = next(each for each in self._members.values() if each.rows.behavior == behavior)
        return [reading.about for reading in member.codec.readings]

    def reset(self, seed: int, parameters: Values) -> dict[str, Steps]:
        self._parameters.configure(parameters, seed)
        self._restart(seed)
        return self._build()

    def close(self) -> None:
        self._game.close()

    @abstractmethod
    def _restart(self, seed: int | None) -> None: ...

    def _build(self) -> dict[str, Steps]:
        return {rows.behavior: rows.build() for rows in self._sides.values() if rows}

    def _read_spaces(self) -> None:
        self._members: dict[Any, _Member] = {}
        self._sides: dict[str, StepsBuilder] = {}  # which may share their rows
        for name in getattr(self._game, "possible_agents", ()):
            self._member(name)
        if len(self._sides) == 1:
            for name, member in self._members.items():
                own_team = member.membership._replace(team=member.id)
                self._members[name] = member._replace(membership=own_team)

    def _member(self, name: Any) -> _Member:
        if name not in self._members:
            side = re.sub(r"[_\- ]?\d+$", "", str(name)) or "agent"
            spaces = self._game.observation_space(name), self._game.action_space(name)
            codec = SpaceCodec(side, *spaces, self._saved)
            if side in self._sides and not self._sides[side].spec.fits(codec.spec):
                side = str(name) if str(name) != side else f"{name}_"
            alike = (
                x for x in self._sides.values() if self._share_policy and x.spec.fits(codec.spec)
            )
            rows = self._sides.setdefault(side, next(alike, StepsBuilder(side, codec.spec)))
            team = list(self._sides).index(side)
            self._members[name] = _Member(
                len(self._members), codec, rows, Membership(team, team + 1)
            )
        return self._members[name]


class ParallelEnvironment(PettingZooGame):
    """A game in which all agents decide in every step."""

    _waiting: dict[Any, Any]  # the observation of each agent that owes an action

    def step(self, actions: Mapping[str, Actions]) -> dict[str, Steps]:
        rows = {behavior: zip(*batch, strict=True) for behavior, batch in actions.items()}
        chosen = {}
        for name in self._waiting:
            member = self._members[name]
            continuous, discrete = next(rows[member.rows.behavior])
            (chosen[name],) = member.codec.decode(Actions(continuous[None], discrete[None]))
        observations, rewards, terminations, truncations, infos = old_api.step(self._game, chosen)

        ended = {name for flags in (terminations, truncations) for name in flags if flags[name]}
        playing = dict.fromkeys(name for name in self._game.agents if name not in ended)
        for name, previous in self._waiting.items():
            if name not in playing:
                cut = bool(truncations.get(name)) and not terminations.get(name)
                self._members[name].end(
                    observations.get(name, previous), rewards.get(name, 0.0), cut, infos.get(name)
                )
        if playing:
            self._ask(playing, observations, rewards, infos)
        else:
            self._restart(None)
        return self._build()

    def _restart(self, seed: int | None) -> None:
        observations, infos = old_api.reset(self._game, seed, self._options)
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


class TurnsEnvironment(PettingZooGame):
    """A turn-based (AEC) game. An agent's reward is all that it has earned since its last turn."""

    def step(self, actions: Mapping[str, Actions]) -> dict[str, Steps]:
        member = self._member(self._game.agent_selection)
        self._game.step(member.codec.decode(actions[member.rows.behavior])[0])
        self._next_turn()
        return self._build()

    def _restart(self, seed: int | None) -> None:
        old_api.start(self._game, seed, self._options)
        old_api.require_two_endings(self._game)
        self._next_turn()

    def _next_turn(self) -> None:
        game = self._game
        while game.agents:
            member = self._member(game.agent_selection)
            observation, reward, terminated, truncated, info = game.last()
            if not (terminated or truncated):
                member.ask(observation, reward, info)
                return
            member.end(observation, reward, not terminated, info)
            game.step(None)
        self._restart(None)
