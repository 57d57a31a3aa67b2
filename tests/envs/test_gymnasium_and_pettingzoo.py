"""Gymnasium and PettingZoo games, and copies of a game."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from helpers import score, train
from pettingzoo import ParallelEnv
from tiny_games import Game, Scripted, tiny_config

from playsmith import PlaysmithError
from playsmith.envs.gym.spaces import SpaceCodec
from playsmith.envs.opening import open_environment
from playsmith.spec import ActionSpec
from playsmith.steps import Actions, random_actions

FLAT = spaces.Box(-9, 9, (1,))


def random_space(rng, depth=0):
    kind, shape = rng.integers(7 if depth < 2 else 5), tuple(rng.integers(1, 3, rng.integers(1, 3)))
    low = rng.integers(-5, 5, shape)
    if kind >= 5:
        parts = [random_space(rng, depth + 1) for _ in range(rng.integers(1, 4))]
        return (
            spaces.Tuple(parts) if kind == 5 else spaces.Dict(list(zip("zam", parts, strict=False)))
        )
    return [
        spaces.Box(np.float32(low / 3), np.float32(low / 3 + 0.7)),
        spaces.Box(low, low + 2, dtype=np.int16),
        spaces.Discrete(3, start=rng.integers(-5, 5)),
        spaces.MultiDiscrete(rng.integers(1, 5, shape), start=low),
        spaces.MultiBinary(list(map(int, shape))),
    ][kind]


@pytest.mark.parametrize("seed", range(40))
def test_any_nesting_of_spaces_round_trips(seed):
    rng = np.random.default_rng(seed)
    observed, acted = random_space(rng), random_space(rng)
    codec = SpaceCodec("Test", observed, acted)
    observed.seed(seed)
    observation = observed.sample()
    flat = np.concatenate(codec.encode(observation))
    np.testing.assert_allclose(flat, spaces.flatten(observed, observation))

    spec = codec.spec.actions
    actions = random_actions(spec, np.ones((6, spec.choices)), rng)
    actions.continuous[:2] = [[-1], [1]]
    decoded = codec.decode(actions)
    assert all(action in acted for action in decoded)
    different = {spaces.flatten(acted, action).tobytes() for action in decoded}
    assert len(different) == len(np.unique(np.hstack(actions), axis=0))


def test_bounds_and_starts_are_applied():
    acted = spaces.Dict(
        aim=spaces.Box(np.float32([0, -10]), np.float32([4, 30])),
        pick=spaces.Tuple([spaces.Discrete(3, start=-1), spaces.MultiBinary(2)]),
        size=spaces.Box(5, np.inf, ()),
    )
    codec = SpaceCodec("Test", FLAT, acted)
    assert codec.spec.actions == ActionSpec(3, (3, 2, 2))
    (action,) = codec.decode(Actions(np.float32([[-1, 0.5, 0]]), np.array([[0, 1, 0]])))
    assert (action["aim"].tolist(), action["size"]) == ([0, 20], 6)
    assert (action["pick"][0], action["pick"][1].tolist()) == (-1, [1, 0])


class Counter(gymnasium.Env):
    """Counts in one array that it keeps changing. Action 1 ends it; otherwise two steps do."""

    observation_space, action_space = FLAT, spaces.Discrete(2)

    def __init__(self):
        self.count = np.zeros(1, np.float32)

    def reset(self, *, seed=None, options=None):
        self.count[0] = (options or {}).get("start", 0)
        return self.count, {}

    def step(self, action):
        self.count += 1
        return self.count, np.float32([action + 1]), action == 1, self.count[0] >= 2, {}


def test_gymnasium_endings_keep_the_last_observation_and_their_kind():
    environment = open_environment(Counter, 3)
    environment.reset(0, {})
    for choices in [0, 0, 1], [0, 1, 0]:
        actions = Actions(np.zeros((3, 0)), np.array(choices)[:, None])
        decisions, terminals = environment.step({"Counter": actions})["Counter"]
    assert terminals.agent.tolist() == [0, 1]
    assert terminals.truncated.tolist() == [True, False]
    assert (terminals.observations[0].tolist(), terminals.reward.tolist()) == ([[2], [2]], [1, 2])
    assert (decisions.observations[0].tolist(), decisions.reward.tolist()) == (
        [[0], [0], [1]],
        [0, 0, 1],
    )
    assert environment.reset(0, {"start": 4})["Counter"].decisions.observations[0][0] == 4


@pytest.mark.parametrize("source", ["info", "method", "observation", "branches"])
def test_masks_are_found_wherever_games_put_them(source):
    mask = np.int8([1, 0, 0, 1, 1])

    class Masked(gymnasium.Env):
        action_space = spaces.MultiDiscrete([2, 3])
        observation_space = FLAT
        if source == "observation":
            observation_space = spaces.Dict(action_mask=spaces.MultiBinary(5), x=FLAT)
        if source == "method":
            action_masks = staticmethod(lambda: mask)

        def reset(self, *, seed=None, options=None):
            info = {
                "info": {"action_mask": mask},
                "branches": {"action_mask": (mask[:2], mask[2:])},
            }
            return {"x": [0], "action_mask": mask} if source == "observation" else [0], info.get(
                source, {}
            )

    environment = open_environment(lambda: gymnasium.Wrapper(Masked()))
    decisions = environment.reset(0, {})["Masked"].decisions
    assert decisions.mask.tolist() == [mask.astype(bool).tolist()]
    assert len(decisions.observations) == 1


class Order(gymnasium.Env):
    """Repeat a shown number and a shown position, through nested spaces that start off zero."""

    observation_space = spaces.Dict(
        number=spaces.Discrete(3, start=10), place=spaces.Tuple([spaces.Box(0, 1, (1,))])
    )
    action_space = spaces.Tuple(
        [spaces.Dict(number=spaces.Discrete(3, start=10)), spaces.Box(5, 6, (1,))]
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = {
            "number": self.np_random.integers(10, 13),
            "place": (self.np_random.random(1),),
        }
        return self.shown, {}

    def step(self, action):
        assert action in self.action_space
        error = abs(action[1][0] - 5 - self.shown["place"][0][0])
        return self.shown, (action[0]["number"] == self.shown["number"]) - error, True, False, {}


def test_a_nested_hybrid_game_is_learned():
    result = train(tiny_config(8000, learning_rate=5e-3), Order, num_envs=8)
    assert score(result.folder, Order, deterministic=True) > 0.9


class Relay(ParallelEnv):
    """runner_0 ends after one step, when runner_1 joins. Time runs out after two."""

    def __init__(self):
        self.possible_agents = ["runner_0", "judge_0", "runner_1", "runner_2"]
        self.received = []

    def observation_space(self, agent):
        return FLAT

    def action_space(self, agent):
        return spaces.Discrete(5 if agent == "runner_2" else 3, start=10 * int(agent[-1]))

    def reset(self, seed=None, options=None):
        self.time, self.agents = 0, ["runner_0", "judge_0"]
        return {name: [0] for name in self.agents}, {"runner_0": {"action_mask": [0, 1, 1]}}

    def step(self, actions):
        self.received.append(actions)
        self.time += 1
        self.agents = ["judge_0", "runner_1"] if self.time == 1 else []
        names = [*actions, *self.agents]
        truncated = dict.fromkeys(names, self.time == 2)
        terminated = {name: name == "runner_0" for name in names}
        return (
            {name: [self.time] for name in names},
            dict.fromkeys(names, 1),
            terminated,
            truncated,
            {},
        )


def test_pettingzoo_agents_are_grouped_and_may_come_and_go():
    game = Relay()
    environment = open_environment(lambda: game)
    assert list(environment.specs) == ["runner", "judge", "runner_2"]
    assert environment.reset(0, {})["runner"].decisions.mask.tolist() == [[False, True, True]]
    choose = {
        name: Actions(np.zeros((1, 0)), np.array([[n]]))
        for name, n in [("runner", 2), ("judge", 1)]
    }

    decisions, terminals = environment.step(choose)["runner"]
    assert (terminals.agent.tolist(), terminals.truncated.tolist()) == ([0], [False])
    assert decisions.agent.tolist() == [2]
    decisions, terminals = environment.step(choose)["runner"]
    assert (terminals.agent.tolist(), terminals.truncated.tolist()) == ([2], [True])
    assert (terminals.observations[0].tolist(), decisions.observations[0].tolist()) == (
        [[2]],
        [[0]],
    )
    assert game.received == [{"runner_0": 2, "judge_0": 1}, {"judge_0": 1, "runner_1": 12}]


def test_a_published_pettingzoo_game_trains_two_behaviors(cli):
    env = "pettingzoo:mpe2.simple_adversary_v3"
    result = train(tiny_config(600), env, num_envs=2)
    assert set(result.models) == {"adversary", "agent"}
    assert all(600 <= steps < 610 for steps in result.steps.values())
    status, out, _ = cli("eval", result.folder, "--episodes", 3)
    assert (status, out.count("over 3 episodes")) == (0, 2)


def test_copies_get_their_own_seeds_ids_and_actions():
    done = []

    def game():
        def do(agent, action):
            done.append(int(action.discrete[0]))

        return Game(
            *(Scripted(lambda a: [a.academy.rng.random()], do, discrete_branches=[9]) for _ in "ab")
        )

    environment = open_environment(game, 3)
    decisions = environment.reset(0, {})["Scripted"].decisions
    assert len(set(decisions.agent)) == len(np.unique(decisions.observations[0])) == 6
    environment.step({"Scripted": Actions(np.zeros((6, 0)), np.arange(6)[:, None])})
    assert done == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("observed", "acted", "message"),
    [
        (
            spaces.Dict(chat=spaces.Text(5)),
            FLAT,
            "'observation.chat' of behavior 'Test' is a Text space",
        ),
        (
            FLAT,
            spaces.Tuple([spaces.Sequence(FLAT)]),
            "'action.0' of behavior 'Test' is a Sequence",
        ),
        (FLAT, spaces.Box(0, 2**62, (1,), np.int64), "more than 100,000 choices"),
    ],
)
def test_unsupported_spaces_are_named(observed, acted, message):
    with pytest.raises(PlaysmithError, match=message):
        SpaceCodec("Test", observed, acted)


@pytest.mark.parametrize(
    "observation", [{"a": 3, "b": [[0, 0]]}, {"a": 0}, {"a": 0, "b": [0, 0, 0]}]
)
def test_an_observation_outside_its_space_names_the_sensor(observation):
    codec = SpaceCodec("Test", spaces.Dict(a=spaces.Discrete(3), b=spaces.Box(0, 1, (1, 2))), FLAT)
    with pytest.raises(PlaysmithError, match=r"Sensor 'observation\.[ab]' of behavior 'Test'"):
        codec.encode(observation)
