"""What the adapters of Gymnasium and PettingZoo games share."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from playsmith.envs.base import Environment, draw
from playsmith.envs.gym.spaces import SpaceCodec
from playsmith.errors import PlaysmithError
from playsmith.settings.parameters import Parameters, ParameterStore, Values
from playsmith.spec import Array, BehaviorSpec, SavedSpecs
from playsmith.steps import Steps, StepsBuilder
from playsmith.steps.builder import ALONE, Membership


class GymAgent(NamedTuple):
    """One agent, and where its rows go."""

    id: int
    codec: SpaceCodec
    rows: StepsBuilder
    membership: Membership = ALONE
    mask_method: Callable[[], Any] | None = None

    def ask(self, observation: Any, reward: Any, info: Any) -> None:
        sensors = self.codec.encode(observation)
        mask = self.codec.mask(observation, info, self.mask_method)
        self.rows.decision(self.id, sensors, reward, mask, self.membership)

    def end(self, observation: Any, reward: Any, truncated: bool, info: Any) -> None:
        sensors = self.codec.encode(observation)
        mask = partial(self.codec.mask, observation, info, self.mask_method)
        self.rows.terminal(self.id, sensors, reward, truncated, self.membership, mask)


class GymEnvironment(Environment):
    """A game that has spaces and render modes, and takes parameters as the options of a reset."""

    _agents: dict[Any, GymAgent]
    _sides: dict[str, StepsBuilder]  # which may share their rows

    def __init__(self, games: Sequence[Any]) -> None:
        self._games, self._game, self.copies = games, games[0], len(games)
        self._saved: list[SavedSpecs] = []
        self._parameters = ParameterStore()
        self._options = Parameters(self._parameters)
        metadata = getattr(self._game, "metadata", {})
        self.frames_per_second = metadata.get("render_fps") or self.frames_per_second
        self._read_spaces()

    @property
    def specs(self) -> Mapping[str, BehaviorSpec]:
        return {rows.behavior: rows.spec for rows in self._sides.values()}

    def describe_sensors(self, behavior: str) -> list[str]:
        agent = next(each for each in self._agents.values() if each.rows.behavior == behavior)
        return [reading.about for reading in agent.codec.readings]

    def reset(self, seed: int, parameters: Values) -> dict[str, Steps]:
        self._parameters.configure(parameters, seed)
        self._restart(seed)
        return self._build()

    def match_saved_specs(self, saved: SavedSpecs) -> None:
        if saved not in self._saved:
            self._saved.append(saved)
            self._read_spaces()

    def set_parameters(self, parameters: Values) -> None:
        self._parameters.configure(parameters)

    def render(self) -> Array | None:
        if (mode := getattr(self._game, "render_mode", None)) != "rgb_array":
            raise PlaysmithError(
                f"The game cannot draw: its render_mode is {mode!r}. Give its class or factory a "
                "render_mode argument, keep it as self.render_mode, and for 'rgb_array' make "
                "render() return RGB bytes."
            )
        return draw(self._game)

    def close(self) -> None:
        for game in self._games if self.closes_game else ():
            game.close()

    def _build(self) -> dict[str, Steps]:
        return {rows.behavior: rows.build() for rows in self._sides.values() if rows}

    @abstractmethod
    def _read_spaces(self) -> None:
        """Make `_agents` and `_sides` from the game's spaces."""

    @abstractmethod
    def _restart(self, seed: int) -> None: ...
