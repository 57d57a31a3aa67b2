"""Images, entity lists and goals: from the game, through the networks, to the exported file."""

import gymnasium
import jax
import numpy as np
import pytest
from helpers import bundle, make_settings, make_spec, score, train
from tiny_games import Game, Scripted, dqn_config, sac_config, tiny_config

from playsmith import PlaysmithError, Sensor
from playsmith.envs.opening import open_environment
from playsmith.networks.body import Body
from playsmith.networks.images import SMALLEST_SIDE, Conv, ImageEncoder
from playsmith.runner.behavior import Behavior
from playsmith.spec import ObservationSpec


@pytest.mark.parametrize(("kernel", "stride", "padding"), [(8, 4, 0), (4, 2, 0), (3, 1, 1)])
def test_both_forms_of_a_convolution_match_the_definition(kernel, stride, padding):
    rng = np.random.default_rng(0)
    conv, x = Conv.create(rng, 2, 3, kernel, stride, padding), rng.normal(size=(2, 2, 13, 19))
    padded = np.pad(x, [(0, 0), (0, 0), *[(padding, padding)] * 2])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (kernel, kernel), (2, 3))
    expected = np.einsum("bcyxij,fcij->bfyx", windows[:, :, ::stride, ::stride], conv.weight)
    x = jax.numpy.asarray(x)
    np.testing.assert_allclose(conv(x, True), expected, atol=1e-5)
    np.testing.assert_allclose(
        conv(x.transpose(0, 2, 3, 1), False).transpose(0, 3, 1, 2), expected, atol=1e-5
    )


@pytest.mark.parametrize("kind", SMALLEST_SIDE)
def test_an_encoder_acts_as_it_learns(kind):
    rng, shape = np.random.default_rng(0), (2, SMALLEST_SIDE[kind], SMALLEST_SIDE[kind] + 11)
    encoder, x = ImageEncoder.create(rng, shape, kind, 8), rng.random((3, *shape), np.float32)
    acting, learning = jax.jit(lambda x: (encoder(x, True), encoder(x, False)))(x)
    np.testing.assert_allclose(acting, learning, atol=1e-5)


def test_entities_may_come_in_any_order_and_with_any_padding():
    rng, network = np.random.default_rng(0), make_settings(tiny_config(1)).network_settings
    body = Body.create(rng, make_spec((2, ObservationSpec("things", (4, 3)))), network)
    things, own = rng.normal(size=(1, 4, 3)), rng.normal(size=(1, 2))

    def features(rows):
        return jax.jit(Body.encode)(body, {"obs_0": own, "obs_1": rows})

    padded = np.insert(things[:, [2, 0, 3, 1]], [0, 2, 2], 0, axis=1)
    np.testing.assert_allclose(features(padded), features(things), atol=1e-5)
    assert np.abs(features(things[:, :3]) - features(things)).max() > 0.01
    assert np.isfinite(features(0 * things)).all()


class Quiz(Scripted):
    """One-step episodes that pay 1 for the right choice of two."""

    def on_episode_begin(self):
        self.answer, self.twist = self.academy.rng.integers(2, size=2).tolist()

    def act(self, action):
        self.add_reward(action.discrete[0] == self.answer)
        self.end_episode()


def quiz(see, sensors):
    return lambda: Game(*(Quiz(see, observations=sensors) for _ in range(8)))


def picture(side):
    def see(agent):
        image = agent.academy.rng.integers(64, size=(side, side + 1, 3), dtype=np.uint8)
        image[:, : side // 2 + 1, agent.answer] = 255
        return {"eye": image, "nothing": []}

    return quiz(see, {"eye": Sensor.image(side, side + 1), "nothing": 0})


def things(agent):
    """The answer is held by the one entity that is marked. Some lists are empty."""
    rng = agent.academy.rng
    rows = [[1, 0, rng.integers(2)] for _ in range(rng.integers(4))] + [[1, 1, agent.answer]]
    return {"things": rng.permutation(rows), "none": []}


ENTITIES = quiz(things, {"things": Sensor.entities(4, 3), "none": Sensor.entities(2, 1)})
GOAL = quiz(
    lambda a: {"cue": [2 * (a.answer ^ a.twist) - 1], "goal": [a.twist, 1 - a.twist]},
    {"cue": 1, "goal": Sensor.goal(2)},
)


@pytest.mark.parametrize(
    ("game", "network", "config"),
    [
        *(
            (picture(max(2, side)), {"vis_encode_type": kind}, tiny_config)
            for kind, side in SMALLEST_SIDE.items()
        ),
        (picture(20), {"normalize": True}, dqn_config),
        (ENTITIES, {}, tiny_config),
        (GOAL, {}, sac_config),
        (GOAL, {}, tiny_config),
        (GOAL, {"goal_conditioning_type": "none", "num_layers": 2}, tiny_config),
    ],
    ids=[*SMALLEST_SIDE, "dqn", "entities", "goal, sac", "goal, hyper", "goal, none"],
)
@pytest.mark.slow
def test_each_encoder_learns(game, network, config):
    options = {"shared_critic": True, "learning_rate": 3e-3} if config is tiny_config else {}
    folder = train(config(1200, network=network, **options), game).folder
    assert score(folder, game, deterministic=True) > 0.95


def test_a_small_image_is_told_the_smallest_size_and_an_encoder_that_fits():
    with pytest.raises(PlaysmithError, match=r"is 11 x 10.*at least 20 x 20.*type to match3"):
        train(tiny_config(1), picture(10))


def test_what_cannot_be_bundled_is_named():
    config = tiny_config(1, network={"vis_encode_type": "resnet"}, trainer={"trainer_type": "poca"})
    with pytest.raises(PlaysmithError, match="uses trainer_type poca and vis_encode_type resnet"):
        bundle(config, picture(20))


def test_bytes_stay_bytes_and_are_stored_once():
    spec = make_spec((ObservationSpec("eye", (3, 84, 84), pixels=True),))
    store = Behavior(
        "Test", spec, make_settings(sac_config(1, buffer_size=1000)), 0
    ).trainer.schedule.store
    assert sum(column.nbytes for column in store.columns.values()) < 1.01 * 1000 * 3 * 84 * 84


def test_the_academy_s_sensors_arrive_channels_first_stacked_and_padded():
    image, cells = np.arange(24, dtype=np.uint8).reshape(2, 4, 3), np.float32([[1, 2]])
    seen = {"eye": image, "map": cells, "few": [[1, 2]], "many": [[1], [2], [3]], "goal": [7]}
    sensors = {
        "eye": Sensor.image(2, 4),
        "map": Sensor.grid(1, 2),
        "few": Sensor.entities(2, 2),
        "many": Sensor.entities(2, 1),
        "goal": Sensor.goal(1),
    }
    game = open_environment(lambda: Game(Scripted(lambda _: seen, observations=sensors, stack=2)))
    eye, *others = (each[0] for each in game.reset(0, {})["Scripted"].decisions.observations)
    assert (eye.dtype, eye[:3].any(), (eye[3:] == image.transpose(2, 0, 1)).all()) == (
        "uint8",
        0,
        1,
    )
    expected = [[[[0, 0]], [[1, 2]]], [[1, 2], [0, 0]], [[1], [2]], [7]]
    assert [each.tolist() for each in others] == expected
    for name, bad, message in (
        ("eye", image / 255, "uint8 bytes"),
        ("few", [[1]], r"shape \[1, 1\]"),
    ):
        good, seen[name] = seen[name], bad
        with pytest.raises(PlaysmithError, match=message):
            game.reset(0, {})
        seen[name] = good


@pytest.mark.parametrize(
    ("shape", "order"), [((24, 30, 3), (2, 0, 1)), ((4, 24, 30), (0, 1, 2)), ((3, 3, 2), (2, 0, 1))]
)
def test_gymnasium_images_arrive_channels_first(shape, order):
    image = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    space = gymnasium.spaces.Box(0, 255, shape, np.uint8)

    def make():
        return gymnasium.wrappers.TransformObservation(
            gymnasium.make("CartPole-v1"), lambda _: image, space
        )

    ((seen,),) = open_environment(make).reset(0, {})["CartPole-v1"].decisions.observations
    assert (seen.dtype, seen.tolist()) == (np.uint8, image.transpose(order).tolist())
