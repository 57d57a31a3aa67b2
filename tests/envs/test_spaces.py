"""How a game's masks, bytes and action bounds are read, and what `check` says of them."""

import json
from itertools import product

import gymnasium
import numpy as np
import onnxruntime
import pytest
from gymnasium import spaces
from helpers import train
from test_gymnasium_and_pettingzoo import FLAT, random_space
from tiny_games import tiny_config

from playsmith import PlaysmithError
from playsmith.envs.gym.spaces import SpaceCodec
from playsmith.envs.opening import open_environment
from playsmith.envs.opening_warnings import warn_once
from playsmith.spec import BehaviorSpec, ObservationSpec
from playsmith.steps import Actions, random_actions


def random_mask(rng, space):
    """In the form that `space.sample` takes."""

    def flags(count):
        if np.ndim(count):
            return tuple(map(flags, count))
        return np.int8((rng.random(count) < 0.4) | (np.arange(count) == rng.integers(count)))

    if isinstance(space, spaces.Dict):
        return {key: random_mask(rng, part) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(random_mask(rng, part) for part in space)
    if isinstance(space, spaces.MultiBinary):
        return rng.integers(3, size=space.shape, dtype=np.int8)
    return (
        None
        if isinstance(space, spaces.Box)
        else flags(space.nvec if hasattr(space, "nvec") else space.n)
    )


def values_taken(space, actions):
    """For each element of an action that is not a Box, the set of its values."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
        return [x for key, part in parts for x in values_taken(part, [a[key] for a in actions])]
    columns = np.reshape(actions, (len(actions), -1)).T
    return [] if isinstance(space, spaces.Box) else [set(each.tolist()) for each in columns]


@pytest.mark.parametrize("seed", range(30))
def test_a_mask_allows_what_gymnasium_would_sample(seed):
    rng = np.random.default_rng(seed)
    acted = spaces.Tuple([random_space(rng), spaces.Discrete(2)], seed=seed)
    mask, codec = random_mask(rng, acted), SpaceCodec("Test", FLAT, acted)
    flags = np.tile(codec.mask([0], {"action_mask": mask}), (60, 1))
    ours = codec.decode(random_actions(codec.spec.actions, flags, rng))
    assert values_taken(acted, ours) == values_taken(acted, [acted.sample(mask) for _ in ours])


@pytest.mark.parametrize("kind", ["tuple", "dict"])
def test_a_nested_mask_in_the_observation_masks(kind):
    def nest(first, second, space=False):
        if kind == "dict":
            return (spaces.Dict if space else dict)(b=second, a=first)
        return (spaces.Tuple if space else tuple)([first, second])

    class Masked(gymnasium.Env):
        action_space = nest(spaces.Discrete(3), spaces.Discrete(2), True)
        observation_space = spaces.Dict(
            x=FLAT, action_mask=nest(spaces.MultiBinary(3), spaces.MultiBinary(2), True)
        )

        def reset(self, *, seed=None, options=None):
            return {"x": [0], "action_mask": nest(np.int8([0, 1, 1]), np.int8([1, 0]))}, {}

    decisions = open_environment(Masked).reset(0, {})["Masked"].decisions
    by_key = {"a": [0, 1, 1], "b": [1, 0]}
    order = Masked.action_space.keys() if kind == "dict" else "ab"
    assert decisions.mask.tolist() == [[flag for key in order for flag in by_key[key]]]
    assert len(decisions.observations) == 3  # as models of the first release have


@pytest.mark.parametrize(
    ("mask", "flags"),
    [
        (np.int8([0, 1, 2]), [1, 0, 0, 1, 1, 1]),
        ([1, 1, 0, 1, 1, 0], [1, 1, 0, 1, 1, 0]),
        ([[1, 1], None, [0, 1]], [1, 1, 1, 1, 0, 1]),
        ([0, 1, 3], None),
        ([True, False, True], None),
        ({"a": [1, 1]}, None),
        ("abc", None),
        (5, None),
    ],
)
def test_masks_of_a_multi_binary(mask, flags):
    codec = SpaceCodec("Test", FLAT, spaces.MultiBinary(3))
    if flags:
        assert codec.mask([0], {"action_mask": mask}).tolist() == flags
    else:
        with pytest.raises(PlaysmithError, match="does not fit its branches"):
            codec.mask([0], {"action_mask": mask})


def test_an_observed_mask_with_other_keys_than_the_action_is_reported(caplog):
    warn_once.cache_clear()
    observed = spaces.Dict(action_mask=spaces.Dict(mvoe=spaces.MultiBinary(2)))
    codec = SpaceCodec("Test", observed, spaces.Dict(move=spaces.Discrete(2)))
    assert codec.mask({"action_mask": {"mvoe": [0, 1]}}, {}) is None
    assert "masks nothing" in caplog.text


@pytest.mark.parametrize(
    ("shape", "high", "sensor", "place"),
    [
        ((21, 22, 3), 255, (3, 21, 22), lambda y, x, c: (c, y, x)),
        ((5, 6, 3), 255, (3, 5, 6), lambda y, x, c: (c, y, x)),
        ((4, 21, 22), 255, (4, 21, 22), lambda *same: same),
        ((21, 22), 7, (1, 21, 22), lambda y, x: (0, y, x)),
        ((21, 22, 2), 1, (2, 21, 22), lambda y, x, c: (c, y, x)),
        ((21, 22, 2), [1, 255], (2, 21, 22), lambda y, x, c: (c, y, x)),
        ((4, 21, 22, 3), 255, (12, 21, 22), lambda f, y, x, c: (3 * f + c, y, x)),
        ((2, 3, 21, 22), 255, (6, 21, 22), lambda f, c, y, x: (3 * f + c, y, x)),
        ((2, 21, 22, 1), 9, (2, 21, 22), lambda f, y, x, c: (f, y, x)),
        ((3, 3, 2), 1, (18,), lambda y, x, c: 6 * y + 2 * x + c),
        ((2, 2, 2, 3), 255, (24,), lambda f, y, x, c: 12 * f + 6 * y + 3 * x + c),
    ],
)
def test_bytes_reach_the_network_between_0_and_1(shape, high, sensor, place):
    space = spaces.Box(0, np.full(shape, high, np.uint8), shape, np.uint8, seed=0)
    codec, value = SpaceCodec("Test", space, FLAT), space.sample()
    (spec,), (encoded,) = codec.spec.observations, codec.encode(value)
    assert (spec.shape, encoded.shape, encoded.dtype) == (sensor, sensor, spec.dtype)
    expected = np.zeros(sensor)
    for index in product(*map(range, shape)):
        expected[place(*index)] = value[index] / space.high[index]
    np.testing.assert_allclose(encoded / (255 if spec.pixels else 1), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("shape", "high", "saved"),
    [
        ((3, 4, 2), 1, ObservationSpec("observation", (2, 3, 4), pixels=True)),
        ((20, 21), 5, ObservationSpec("observation", (1, 20, 21), pixels=True)),
        ((2, 20, 20, 3), 255, ObservationSpec("observation", (2400,))),
        ((2, 2, 2, 3), 255, ObservationSpec("observation", (24,))),
    ],
)
def test_the_first_releases_reading_is_kept_only_for_what_was_saved_with_it(shape, high, saved):
    space = spaces.Box(0, high, shape, np.uint8)
    new = SpaceCodec("Test", space, FLAT).spec
    old = BehaviorSpec((saved,), new.actions)

    def brightest(**files):
        codec = SpaceCodec("Test", space, FLAT, [files.copy])
        return codec.spec, codec.encode(space.high)[0].max() / (
            255 if codec.spec.observations[0].pixels else 1
        )

    assert brightest(new=new) == brightest() == (new, 1)
    assert brightest(old=old) == (old, high / 255 if saved.pixels else high)
    with pytest.raises(PlaysmithError, match="Make the older one again"):
        brightest(old=old, new=new)


class Oven(gymnasium.Env):
    observation_space = FLAT
    action_space = spaces.Tuple(
        [spaces.Box(np.float32([170, -4]), np.float32([230, 0])), spaces.Discrete(3, start=-1)]
    )

    def reset(self, *, seed=None, options=None):
        return [0], {}

    def step(self, action):
        return [0], 0.0, True, False, {}


def test_a_model_says_how_to_turn_its_outputs_into_the_games_actions(cli):
    result = train(tiny_config(2), Oven)
    session = onnxruntime.InferenceSession(result.models["Oven"])
    about = json.loads(session.get_modelmeta().custom_metadata_map["playsmith"])
    units = about["spec"]["actions"]
    assert about["version"] == 2
    value, choice = np.float32([[0.5, -1]]), np.array([[2]])
    ((box, number),) = SpaceCodec("Oven", FLAT, Oven.action_space).decode(Actions(value, choice))
    low, high = np.array(units["low"]), np.array(units["high"])
    assert (low + (value[0] + 1) / 2 * (high - low)).tolist() == box.tolist() == [215, -4]
    assert units["starts"][0] + 2 == number == 1

    told = {"continuous_low": [170, -4], "continuous_high": [230, 0], "discrete_starts": [-1]}
    assert json.loads(cli("inspect", result.models["Oven"], "--json")[1]).items() >= told.items()
    assert "continuous_high: [230.0, 0.0]" in cli("inspect", result.folder)[1]
    assert "stands for 170..230, -4..0" in cli("check", "--env", "python:test_spaces:Oven")[1]


def test_a_resumed_run_exports_the_bounds_that_its_game_has(cli):
    class Hotter(Oven):
        action_space = spaces.Tuple([spaces.Box(0, 300, (2,)), spaces.Discrete(3)])

    Hotter.__name__ = "Oven"
    train(tiny_config(2), Oven)
    model = train(tiny_config(4), Hotter, resume=True).models["Oven"]
    assert "continuous_high: [300.0, 300.0]" in cli("inspect", model)[1]


class Misdeclared(Oven):
    observation_space = spaces.Dict(
        dim=spaces.Box(0, 255, (4, 4, 1), np.uint8), loud=spaces.Box(0, 1, (20, 20), np.uint8)
    )

    def reset(self, *, seed=None, options=None):
        return {"dim": np.ones((4, 4, 1), np.uint8), "loud": np.full((20, 20), 200, np.uint8)}, {}

    def step(self, action):
        return self.reset()[0], 0.0, True, False, {}


@pytest.mark.parametrize(
    ("game", "said"),
    [
        ("game:gridworld", [" to 2", "Read as an image, divided by 255."]),
        (
            "python:byte_games:Planes",
            [
                "[27]: 0 to 1",
                "as a flat vector, divided by its upper bound (1)",
                "2 stacked frames as an image with 2 channels, divided by 255",
            ],
        ),
        (
            "python:test_spaces:Misdeclared",
            ["dim' is divided by 255, but only reached 1", "loud' reached 200"],
        ),
    ],
)
def test_check_says_how_bytes_are_read(cli, monkeypatch, game, said):
    monkeypatch.setattr("playsmith.evaluation.game_check.STEPS", 10)
    status, out, _ = cli("check", "--env", game)
    assert (status, [words for words in said if words not in out]) == (0, [])
