"""A PettingZoo game, parallel or turn-based, as an Environment."""

import re
from collections.abc import Mapping
from typing import Any

from playsmith.envs.gym import old_api
from playsmith.envs.gym.base import GymAgent, GymEnvironment
from playsmith.envs.gym.spaces import SpaceCodec
from playsmith.errors import PlaysmithError
from playsmith.steps import Actions, Steps, StepsBuilder
from playsmith.steps.builder import Membership


class PettingZooGame(GymEnvironment):
    """A PettingZoo game, whose agents are sorted into sides.

    Agents are on one side when their spaces fit and their names differ only by a number. Each side
    is a group and a team. In a game with only one, each agent is a team. A side is also a
    behavior, unless `share_policy` puts it with an earlier side whose spaces fit.
    """

    def __init__(self, game: Any, share_policy: bool = False) -> None:
        self._share_policy = share_policy
        super().__init__([game])

    def _read_spaces(self) -> None:
        self._agents, self._sides = {}, {}
        for name in getattr(self._game, "possible_agents", ()):
            self._agent(name)
        if len(self._sides) == 1:
            for name, agent in self._agents.items():
                own_team = agent.membership._replace(team=agent.id)
                self._agents[name] = agent._replace(membership=own_team)

    def _agent(self, name: Any) -> GymAgent:
        if name not in self._agents:
            side = re.sub(r"[_\- ]?\d+$", "", str(name)) or "agent"
            spaces = self._game.observation_space(name), self._game.action_space(name)
            codec = SpaceCodec(side, *spaces, self._saved)
            if side in self._sides and not self._sides[side].spec.fits(codec.spec):
                side = str(name) if str(name) != side else f"{name}_"
            sharing = self._sides.values() if self._share_policy else ()
            alike = (rows for rows in sharing if rows.spec.fits(codec.spec))
            rows = self._sides.setdefault(side, next(alike, StepsBuilder(side, codec.spec)))
            team = list(self._sides).index(side)
            membership = Membership(team, group=team + 1)
            self._agents[name] = GymAgent(len(self._agents), codec, rows, membership)
        return self._agents[name]


class ParallelEnvironment(PettingZooGame):
    """A game in which all agents decide in every step."""

    _waiting: dict[Any, Any]  # the observation of each agent that owes an action

    def step(self, actions: Mapping[str, Actions]) -> dict[str, Steps]:
        rows = {behavior: zip(*batch, strict=True) for behavior, batch in actions.items()}
        chosen = {}
        for name in self._waiting:
            agent = self._agents[name]
            continuous, discrete = next(rows[agent.rows.behavior])
            (chosen[name],) = agent.codec.decode(Actions(continuous[None], discrete[None]))
        observations, rewards, terminations, truncations, infos = old_api.step(self._game, chosen)

        ended = {name for flags in (terminations, truncations) for name in flags if flags[name]}
        playing = dict.fromkeys(name for name in self._game.agents if name not in ended)
        for name, previous in self._waiting.items():
            if name not in playing:
                cut = bool(truncations.get(name)) and not terminations.get(name)
                self._agents[name].end(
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
            self._agent(name).ask(observations[name], rewards.get(name, 0.0), infos.get(name))
            self._waiting[name] = observations[name]


class TurnsEnvironment(PettingZooGame):
    """A turn-based (AEC) game. An agent's reward is all that it has earned since its last turn."""

    def step(self, actions: Mapping[str, Actions]) -> dict[str, Steps]:
        agent = self._agent(self._game.agent_selection)
        self._game.step(agent.codec.decode(actions[agent.rows.behavior])[0])
        self._next_turn()
        return self._build()

    def _restart(self, seed: int | None) -> None:
        old_api.reset_turns(self._game, seed, self._options)
        self._next_turn()

    def _next_turn(self) -> None:
        game = self._game
        while game.agents:
            agent = self._agent(game.agent_selection)
            observation, reward, terminated, truncated, info = game.last()
            if not (terminated or truncated):
                agent.ask(observation, reward, info)
                return
            agent.end(observation, reward, not terminated, info)
            game.step(None)
        self._restart(None)
