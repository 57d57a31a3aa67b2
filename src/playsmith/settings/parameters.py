"""Environment parameters: samplers, the lessons that choose among them, and their values."""

import zlib
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Literal, TypeAlias

import numpy as np

from playsmith.settings.fields import setting


@dataclass(frozen=True)
class Seeded:
    """The base of all samplers. A seed of -1 derives from the game's."""

    seed: int = setting(-1, ge=-1, le=2**31 - 1)


@dataclass(frozen=True)
class Constant(Seeded):
    value: float = 0.0


@dataclass(frozen=True)
class Uniform(Seeded):
    min_value: float = 0.0
    max_value: float = 1.0

    def draw(self, rng: np.random.Generator) -> float:
        return rng.uniform(self.min_value, self.max_value)


@dataclass(frozen=True)
class Gaussian(Seeded):
    mean: float = 1.0
    st_dev: float = setting(1.0, ge=0)

    def draw(self, rng: np.random.Generator) -> float:
        return rng.normal(self.mean, self.st_dev)


@dataclass(frozen=True)
class MultiRange(Seeded):
    intervals: tuple[tuple[float, float], ...] = ((0.0, 1.0),)

    def draw(self, rng: np.random.Generator) -> float:
        """Uniform over the union, so a longer interval is likelier."""
        lengths = np.array([high - low for low, high in self.intervals])
        chosen = rng.choice(len(lengths), p=lengths / lengths.sum() if lengths.any() else None)
        return rng.uniform(*self.intervals[chosen])


Sampler: TypeAlias = Uniform | Gaussian | MultiRange
Values: TypeAlias = Mapping[str, float | Sampler]

SAMPLERS: dict[str, type[Constant | Sampler]] = {
    "constant": Constant,
    "uniform": Uniform,
    "gaussian": Gaussian,
    "multirangeuniform": MultiRange,
}


@dataclass(frozen=True)
class Criteria:
    """When a lesson of a curriculum ends."""

    behavior: str = setting("", "The behavior whose progress counts")
    measure: Literal["reward", "progress"] = setting(
        "reward", "The mean of recent episodes' own reward, or the share of `max_steps`"
    )
    threshold: float = setting(0.0, "The lesson ends when the measure is above it")
    min_lesson_length: int = setting(
        0, "Episodes that must end first. The largest is also the length of that mean", ge=0
    )
    signal_smoothing: bool = setting(
        True, "Smooth the measure, by keeping a quarter of the previous one"
    )
    require_reset: bool = setting(False, "Reset the game as the lesson ends")


@dataclass(frozen=True)
class Lesson:
    """One stage of a parameter's curriculum."""

    name: str
    value: Constant | Sampler
    completion_criteria: Criteria | None = None

    @property
    def for_game(self) -> float | Sampler:
        return self.value.value if isinstance(self.value, Constant) else self.value


def seed_of(name: str, sampler: Sampler, game_seed: int) -> int:
    return sampler.seed if sampler.seed >= 0 else (game_seed + zlib.crc32(name.encode())) % 2**31


class ParameterStore:
    """A game's current parameters, with a random stream for each sampler."""

    def __init__(self) -> None:
        self.values: dict[str, float | Sampler] = {}
        self._streams: dict[str, np.random.Generator] = {}
        self._seed = 0

    def configure(self, values: Values, seed: int | None = None) -> None:
        """Set some values. With a `seed`, the samplers' streams start again."""
        if seed is not None:
            self._seed, self._streams = seed, {}
        self.values.update(values)

    def draw(self, name: str) -> float:
        value = self.values[name]
        if not isinstance(value, Sampler):
            return value
        if name not in self._streams:
            self._streams[name] = np.random.default_rng(seed_of(name, value, self._seed))
        return value.draw(self._streams[name])

    def save(self) -> dict[str, Any]:
        streams = {name: rng.bit_generator.state for name, rng in self._streams.items()}
        return {"seed": self._seed, "streams": streams}

    def load(self, saved: dict[str, Any]) -> None:
        self._seed = saved["seed"]
        self._streams = {name: np.random.default_rng() for name in saved["streams"]}
        for name, rng in self._streams.items():
            rng.bit_generator.state = saved["streams"][name]


class Parameters(MutableMapping[str, float]):
    """A game's parameters by name. As in Unity, one with a sampler is drawn anew at every read."""

    def __init__(self, store: ParameterStore) -> None:
        self._store = store
        self._values = self._store.values

    def __getitem__(self, name: str) -> float:
        return self._store.draw(name)

    def __setitem__(self, name: str, value: float) -> None:
        self._values[name] = value

    def __delitem__(self, name: str) -> None:
        del self._values[name]

    def __contains__(self, name: object) -> bool:
        return name in self._values

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


store_of: Callable[[Parameters], ParameterStore] = attrgetter("_store")
