"""What a newer bundle makes of the weights in an older one's save."""

import jax.numpy as jnp
import numpy as np
import pytest
from helpers import make_settings, make_spec
from tiny_games import dqn_config, sac_config, tiny_config

from playsmith import PlaysmithError
from playsmith.algorithms.base import fill_leaves
from playsmith.algorithms.factory import make_algorithm
from playsmith.experience.normalizer import Moments, blank_normalizer, normalizer_inputs
from playsmith.export.carried_weights import Shipped
from playsmith.export.lowering import lower
from playsmith.export.upgrades import carried_weights, upgrade_graph
from playsmith.networks.additions import Additions
from playsmith.runtime.graph import OnnxGraph
from playsmith.runtime.upgrades import with_arrays
from playsmith.spec import ObservationSpec as Sensor

ROWS = 6
BODY, LONGER, ADDED = Sensor("body", (3,)), Sensor("body", (5,)), Sensor("added", (2,))
EYE, GOAL = Sensor("eye", (1, 2, 2)), Sensor("goal", (2,), goal=True)
THINGS, MORE_THINGS = Sensor("things", (2, 3)), Sensor("things", (2, 4))


def config(kind, units=8, memory=0, residual=8, **network):
    network = {"hidden_units": units, "num_layers": 2, "normalize": True} | network
    network |= {"memory": {"memory_size": memory, "sequence_length": 1}} if memory else {}
    if kind == "adapt":
        hyper = {"residual_units": residual, "anchor_states": 0}
        own = {"trainer_type": kind, "hyperparameters": hyper, "network_settings": network}
        return {"default_settings": own}
    made = {"ppo": tiny_config, "sac": sac_config, "dqn": dqn_config}[kind]
    return made(1, network=network | {"vis_encode_type": "fully_connected"})


def ship(spec, config, seed):
    """With no weight at zero, and statistics that matter."""
    rng, settings = np.random.default_rng(seed), make_settings(config)
    state = make_algorithm("Test", spec, settings).init(rng)
    normalizer = {
        key: {"seen": 100, "mean": rng.normal(0, 0.3, size), "variance": rng.uniform(1, 3, size)}
        for key, each in blank_normalizer(spec, settings.normalizes).items()
        for size in [each.mean.shape]
    }
    return shaken(
        Shipped(spec, settings, {"state": state, "normalizer": normalizer}), seed, 0.1, ()
    )


def shaken(shipped, seed, by=0.02, frozen=("state/base.",)):
    rng = np.random.default_rng([seed, 1])
    arrays = {name: x + rng.normal(0, by, x.shape) for name, x in shipped.arrays.items()}
    arrays |= {name: x + 9 for name, x in shipped.arrays.items() if name.endswith("seen")}
    arrays = {name: x for name, x in arrays.items() if not name.startswith(frozen)}
    return shipped._replace(learned=with_arrays(shipped.learned, arrays))


def upgrade(old, saved, new, trained):
    """Through ONNX, as a game does it."""
    weights = carried_weights(old, new, trained)
    if not (graph := upgrade_graph(weights, old, new)):
        return new
    inputs = {f"old.{name}": x for name, x in saved.arrays.items()} | new.learned["state"]
    carried = {name[4:]: x for name, x in OnnxGraph(graph.SerializeToString())(inputs).items()}
    return new._replace(learned=with_arrays(new.learned, carried))


def outputs(shipped, seen):
    """What each network gives at the second of two steps. `seen` has values by sensor name."""
    spec, kind = shipped.spec, shipped.settings.trainer_type
    algorithm = make_algorithm("Test", spec, shipped.settings)
    moments = {key: Moments(**each) for key, each in shipped.learned["normalizer"].items()}
    inputs = shipped.learned["state"] | normalizer_inputs(moments)
    inputs |= {key: seen[s.name][..., : s.shape[-1]] for key, s in spec.sensors.items()}
    inputs["action_masks"] = np.ones((ROWS, spec.actions.choices), "f4")
    blank = np.zeros((ROWS, shipped.settings.network_settings.memory_size), "f4")

    def run(x):
        model = algorithm.model(x)

        def features(body):
            return body(x, body(x, blank, acting=True)[1], acting=True)[0]

        if kind == "adapt":
            proposal, _ = fill_leaves(algorithm.template, x)["base"]({**x, "memory": blank})
            return adapting_outputs(model, proposal, seen["action"][:, : spec.actions.continuous])
        if kind == "dqn":
            return {"choices": model.head(features(model.body))}
        policy = model.actor.head(features(model.actor.body), x["action_masks"])
        found = {"choices": policy.logits, "mean": policy.mean, "spread": policy.log_sigma}
        if kind == "ppo":
            return found | {"value": model.value_heads["extrinsic"](features(model.critic_body))}
        action = seen["action"][:, : spec.actions.continuous]
        return found | {"q": model.critic.min_q(features(model.critic.body), action)[0]}

    return OnnxGraph(lower(run, inputs, opset=15).SerializeToString())(inputs)


def adapting_outputs(model, proposal, action):
    mean, spread, choices = jnp.split(
        model.residual(proposal.features), [action.shape[1], 2 * action.shape[1]], axis=1
    )
    value, q = jnp.split(model.critic(jnp.hstack([proposal.features, action])), [1], axis=1)
    residual = {"mean": mean, "spread": spread, "choices": choices, "value": value, "q": q}
    return residual | {"frozen": proposal.centre}


def random_inputs():
    rng = np.random.default_rng(0)
    shapes = {each.name: each.shape for each in (LONGER, ADDED, EYE, GOAL, MORE_THINGS)}
    return {n: rng.standard_normal((ROWS, *s), "f4") for n, s in (shapes | {"action": [3]}).items()}


@pytest.mark.parametrize(
    ("before", "after", "sensors", "later"),
    [
        (config("ppo"), config("ppo", 12), [EYE, THINGS, BODY], [ADDED, LONGER, MORE_THINGS, EYE]),
        (config("ppo", memory=4), config("ppo", 12, memory=10), [BODY], [LONGER]),
        (config("ppo"), config("ppo"), [BODY, GOAL], [GOAL, ADDED, LONGER]),
        (config("sac"), config("sac", 12), [BODY, EYE], [EYE, LONGER, ADDED]),
        (config("sac", memory=4), config("sac", 9, memory=6), [BODY], [ADDED, BODY]),
        (config("dqn"), config("dqn", 12, normalize=False), [BODY], [ADDED, LONGER]),
        (config("adapt"), config("adapt", 4, residual=16), [ADDED, BODY], [LONGER, GOAL, ADDED]),
    ],
)
def test_a_grown_network_gives_what_the_smaller_one_did(before, after, sensors, later):
    continuous = "dqn" not in str(before)
    old = ship(make_spec(sensors, 2 * continuous, (3, 2)), before, 0)
    new = ship(make_spec(later, 3 * continuous, (4, 2, 2)), after, 1)
    saved, seen = shaken(old, 2, 0.1), random_inputs()
    grown = upgrade(old, saved, new, trained=False)
    expected, found = outputs(saved, seen), outputs(grown, seen)
    for name, values in expected.items():
        if name == "frozen":  # which is the patch's, and not the player's
            continue
        places = [0, 1, 2, 4, 5] if name in ("choices", "q") else range(values.shape[1])
        np.testing.assert_allclose(found[name][:, places], values, atol=2e-5, err_msg=name)
    added = found["choices"][:, 3]
    np.testing.assert_allclose(added, expected["choices"][:, :3].mean(axis=1), atol=2e-5)
    if "adapt" in str(before):  # its critic takes an added choice to be a poor one
        np.testing.assert_allclose(found["q"][:, 3], expected["q"][:, :3].mean(1) - 1, atol=2e-5)
    state = grown.learned["state"]
    for name in (name for name in state if ".layers." in name and name.endswith("weight")):
        assert state[name].any(axis=0).all(), f"a unit of {name} has no inputs, so cannot learn"
    for name in (name for name in state if name.startswith("target.")):
        followed = name.replace("target", "model.critic" if continuous else "model")
        np.testing.assert_array_equal(state[name], state[followed])


def test_a_players_changes_are_added_to_weights_that_were_trained_on():
    old = ship(make_spec([BODY], 1, [3]), config("ppo"), 0)
    fresh = ship(make_spec([ADDED, BODY], 1, [4]), config("ppo"), 1)
    saved, new = shaken(old, 2), shaken(upgrade(old, old, fresh, trained=False), 3)
    was, own, now, result = (x.arrays for x in (old, saved, new, upgrade(old, saved, new, True)))

    def change(name):
        return own[name] - was[name]

    first, bias = "state/model.actor.body.layers.0.weight", "state/model.actor.head.logits.bias"
    expected = {
        first: now[first] + np.vstack([np.zeros((2, 8)), change(first)]),
        bias: now[bias] + [*change(bias), change(bias).mean()],
        "normalizer/obs_0/mean": now["normalizer/obs_0/mean"],
        "normalizer/obs_1/mean": now["normalizer/obs_1/mean"] + change("normalizer/obs_0/mean"),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(result[name], values, atol=1e-6, err_msg=name)
    same = upgrade(old, saved, old, trained=True).arrays
    for name in (name for name in own if "adam" not in name):
        np.testing.assert_allclose(same[name], own[name], atol=1e-6, err_msg=name)


def test_a_policy_trained_apart_stays_as_shipped_and_takes_the_players_critic():
    old = ship(make_spec([BODY], 2, [3]), config("sac"), 0)
    new = ship(make_spec([ADDED, LONGER], 2, [3]), config("sac"), 1)
    saved, seen = shaken(old, 2), random_inputs()
    found = outputs(upgrade(old, saved, new, trained=True), seen)
    np.testing.assert_array_equal(found["choices"], outputs(new, seen)["choices"])
    np.testing.assert_allclose(found["q"], outputs(saved, seen)["q"], atol=2e-5)


@pytest.mark.parametrize("related", [False, True])
def test_the_unit_of_a_critic_goes_with_it_only_when_it_is_taken_whole(related):
    scaling = sac_config(1, network={"hidden_units": 8}, scale_rewards=True)
    old = ship(make_spec([BODY], 2, [3]), scaling, 0)
    new = shaken(old, 1) if related else ship(old.spec, scaling, 1)
    saved, name = shaken(old, 2), "state/running.rewards.means"
    found = upgrade(old, saved, new, trained=True).arrays[name]
    np.testing.assert_array_equal(found, (new if related else saved).arrays[name])


def test_a_normalizer_that_starts_with_the_patch_keeps_no_weights():
    old, new = (ship(make_spec(), config("ppo", normalize=each), 0) for each in (False, True))
    assert not carried_weights(old, new, trained=False).keeps_policy


def test_a_value_that_began_to_vary_keeps_the_patchs_spread():
    def with_variance(*values):
        arrays = {"normalizer/obs_0/variance": np.array(values)}
        return base._replace(learned=with_arrays(base.learned, arrays))

    base = ship(make_spec(), config("ppo"), 0)
    old, saved, new = with_variance(0, 4, 4), with_variance(0.5, 2, 4), with_variance(3, 1, 0)
    found = upgrade(old, saved, new, trained=True).arrays["normalizer/obs_0/variance"]
    np.testing.assert_allclose(found, [3.5, 0.5, 0])


def test_a_residual_over_hidden_units_is_kept_only_while_they_mean_the_same():
    old = ship(make_spec([BODY], 2, [3]), config("adapt", memory=4), 0)
    assert carried_weights(old, shaken(old, 1, frozen=()), trained=True).keeps_policy
    assert not carried_weights(old, ship(old.spec, config("adapt", memory=4), 1), True).keeps_policy


def test_what_a_player_changed_in_an_actor_goes_into_the_frozen_one():
    old = ship(make_spec([BODY], 2, [3]), config("ppo"), 0)
    new = ship(old.spec, config("adapt"), 1)
    frozen = {n.replace("model.", "base."): x for n, x in old.arrays.items() if "l.actor" in n}
    mean, scale = old.scalings(old.arrays)["obs_0"]
    frozen |= {"state/base.mean.obs_0": mean, "state/base.scale.obs_0": np.asarray(scale)}
    new = new._replace(learned=with_arrays(new.learned, frozen))
    saved, seen = shaken(old, 2, 0.1), random_inputs()
    found = outputs(upgrade(old, saved, new, trained=True), seen)
    np.testing.assert_allclose(3 * found["frozen"], outputs(saved, seen)["mean"], atol=2e-5)


@pytest.mark.parametrize(
    "after", [config("ppo", 4), config("ppo", num_layers=3), config("ppo", memory=4), config("sac")]
)
def test_another_kind_of_network_stays_as_shipped(after):
    old, new = ship(make_spec(), config("ppo"), 0), ship(make_spec(), after, 0)
    np.testing.assert_equal(upgrade(old, shaken(old, 1), new, trained=False).arrays, new.arrays)


def test_sensors_are_matched_by_name_and_then_in_order():
    def matched(old, new):
        specs = (make_spec([Sensor(n, (size,)) for n, size in each.items()]) for each in (old, new))
        return {key[-1]: was[-1] for key, was in Additions(*specs).sensors.items()}

    assert matched({"a": 2, "b": 2}, {"b": 2, "c": 2, "a": 3}) == {"0": "1", "2": "0"}
    assert matched({"a": 2, "b": 3}, {"x": 3, "y": 2}) == {"0": "1", "1": "0"}
    assert matched({"size8": 8}, {"extra": 1, "size9": 9}) == {"1": "0"}
    assert matched({"a": 2, "b": 3}, {"b": 3}) == {"0": "1"}


def test_each_frame_of_a_unity_stack_grows_at_its_end():
    old = make_spec([Sensor("StackingSensor_size2_VectorSensor_size2", (4,))])
    new = make_spec([Sensor("StackingSensor_size3_VectorSensor_size3", (9,))])
    assert Additions(old, new).values("obs_0").tolist() == [-1, -1, -1, 0, 1, -1, 2, 3, -1]


@pytest.mark.parametrize(
    ("new", "reason"),
    [
        (make_spec([2]), "'sensor0' has shrunk"),
        (make_spec([EYE]), "no sensor in common"),
        (make_spec(continuous=1), "actions have been removed"),
        (make_spec(branches=[3]), "actions have been removed"),
        (make_spec(branches=[2, 3]), "actions have been removed"),
    ],
)
def test_a_lost_value_or_action_is_refused(new, reason):
    with pytest.raises(PlaysmithError, match=reason):
        Additions(make_spec(), new).require_no_loss("old")
