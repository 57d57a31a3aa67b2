"""What the adapters of Gymnasium and PettingZoo games share."""

from abc import abstractmethod
from typing import Any

from playsmith.envs.base import Environment, draw
from playsmith.errors import PlaysmithError
from playsmith.settings.parameters import Parameters, ParameterStore, Values
from playsmith.spec import Array, SavedSpecs


class GymEnvironment(Environment):
    """A game that has spaces and render modes, and takes parameters as the options of a reset."""

    def __init__(self, game: Any) -> None:
        self._game = game
        self._saved: list[SavedSpecs] = []
        self._parameters = ParameterStore()
        self._options = Parameters(self._parameters)
        metadata = getattr(game, "metadata", {})
        self.frames_per_second = metadata.get("render_fps") or self.frames_per_second
        self._read_spaces()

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

    @abstractmethod
    def _read_spaces(self) -> None: ...
