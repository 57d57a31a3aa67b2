"""Every numeric or boolean setting changes what Playsmith does.

The settings are listed from their dataclasses, so a new one fails here until it has a case. A case
names a place to look, and that place holds only effects: never a setting that is merely echoed.
"""

import argparse
import contextlib
import hashlib
import math
import os
import tempfile
import threading
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import get_args, get_type_hints
from unittest import mock

import jax
import numpy as np
import pytest
from dry_runs import RECORDING, Clock, dry_run, record_clock, stand_in_learners
from formulas import functions_for
from godot_stand_in import make_game
from gymnasium.spaces import Discrete
from helpers import (
    RUN,
    bundle,
    leaves,
    make_settings,
    make_spec,
    make_steps,
    random_minibatch,
    read_curves,
)
from pettingzoo import ParallelEnv
from stand_in import QuitError, StandIn, free_port, grpc
from tiny_games import Game, Scripted, tiny_config

from playsmith import PlaysmithError
from playsmith.config import load_config
from playsmith.config.run_settings import RunSettings
from playsmith.envs.launch import Launch
from playsmith.envs.opening import open_environment
from playsmith.envs.unity import game as unity
from playsmith.evaluation import players
from playsmith.evaluation.model_source import ModelSource
from playsmith.experience.columns import draw_noise, policy_noise
from playsmith.results.folder import RunFolder
from playsmith.runner.behavior import Behavior
from playsmith.runner.warm_start import saved_behavior
from playsmith.runtime.bundle import Bundle
from playsmith.settings.algorithm_table import ALGORITHMS
from playsmith.settings.behavior import TrainerSettings
from playsmith.settings.parameters import SAMPLERS, Lesson
from playsmith.spec import BehaviorSpec
from playsmith.steps import Actions
from playsmith.steps.batches import HeuristicActions
from playsmith.tools.adapting import adapting_behavior
from playsmith.wire.messages import CLOSE

SAMPLER_NAMES = {cls: name for name, cls in SAMPLERS.items()}


def types_in(hint):
    return [hint, *(each for inner in get_args(hint) for each in types_in(inner))]


def numeric_settings(cls=RunSettings, prefix=""):
    """Dotted names. Hyperparameters go under their trainer_type, and a sampler's under its type."""
    if cls is TrainerSettings:
        for kind, (hyperparameters, *_) in ALGORITHMS.items():
            yield from numeric_settings(hyperparameters, f"{kind}.")
    if cls in (TrainerSettings, Lesson, *SAMPLER_NAMES):
        prefix = f"{SAMPLER_NAMES[cls]}." if cls in SAMPLER_NAMES else ""
    hints = get_type_hints(cls)
    for field in fields(cls):
        for kind in types_in(hints[field.name]):
            kind = getattr(kind, "__origin__", kind)
            if kind in (bool, int, float):
                yield prefix + field.name
            elif is_dataclass(kind):
                yield from numeric_settings(kind, f"{prefix}{field.name}.")


def kind_of(settings):
    kinds = (name.split(".")[0] for name in settings)
    return settings.get("trainer_type") or next((k for k in kinds if k in ALGORITHMS), "ppo")


def make_config(settings):
    """A run of 48 steps that updates several times, with these settings by their dotted names."""
    kind = kind_of(settings)
    hyper = {"batch_size": 8, "buffer_size": 16}
    if kind not in ("ppo", "poca"):
        hyper |= {"buffer_size": 64, "update_interval": 8, "steps_per_update": 4}
    config = tiny_config(48, trainer={"trainer_type": kind}, **hyper)
    config["env_settings"] = {"seed": 0}
    for name, value in settings.items():
        first, *rest = name.split(".")
        if first in ALGORITHMS:
            path = ["default_settings", "hyperparameters", *rest]
        elif first in SAMPLERS:
            level = config.setdefault("environment_parameters", {}).setdefault("level", {})
            level["sampler_type"] = first
            path = ["environment_parameters", "level", "sampler_parameters", *rest]
        elif first == "completion_criteria":
            path = [first, *rest]
        else:
            path = ["default_settings"] * (first not in get_type_hints(RunSettings)) + [
                first,
                *rest,
            ]
        block = config
        for key in path[:-1]:
            block = block.setdefault(key, {})
        block[path[-1]] = value
    if criteria := config.pop("completion_criteria", None):
        lessons = [{"value": 0, "completion_criteria": criteria}, {"value": 1}]
        config["environment_parameters"] = {"level": {"curriculum": lessons}}
    return config


class World(Game):
    """Episodes of four steps. It keeps a diary of its resets and of the parameter `level`."""

    def __init__(self, agents, diary):
        super().__init__(*agents)
        self.diary = diary

    def on_reset(self):
        self.diary.append(("reset", self.rng.random()))

    def simulate(self):
        super().simulate()
        self.diary.append(self.parameters.get("level", -1))


def play(settings, agent=Clock):
    """A dry run's updates, and the diary and the agents of all its games together."""
    diary, agents = [], []

    def make():
        teams = range(1 + any(name.startswith("self_play") for name in settings))
        continuous = int(kind_of(settings) != "dqn")
        agents.extend(new := [agent(continuous, max_steps=4, team=team) for team in teams])
        return World(new, diary)

    if any(name.endswith("demo_path") for name in settings) and not Path(RECORDING).exists():
        record_clock()
    return dry_run(make_config(settings), make, seed=None), diary, agents


# The places to look. Each takes settings by their dotted names.


def functions(settings):
    kind = "rewards" if any(name.startswith("reward_signals") for name in settings) else "main"
    spec = make_spec(continuous=2 * (kind_of(settings) != "dqn"))
    return functions_for(kind, spec, make_settings(make_config(settings)))


def first_weights(settings):
    return functions(settings).init(np.random.default_rng(0))


def update_program(settings):
    """The operations of one gradient step, with their constants."""
    built, rng = functions(settings), np.random.default_rng(0)
    inputs = random_minibatch(rng, built)
    inputs |= {f"expert_{name}": x for name, x in inputs.items()}
    inputs |= dict.fromkeys(("learning_rate", "epsilon", "beta"), np.float32(0.1))
    inputs |= dict.fromkeys(("obs_0.mean", "obs_0.scale"), np.ones(3, "f4"))
    inputs |= {"mixing_noise": inputs["valid"], "vail_normal_noise": np.zeros((8, 0), "f4")}
    traced = jax.jit(built.update).lower(built.init(rng), inputs)
    return traced.as_text()


def minibatches(settings):
    return dict(play(settings)[0])


def taught_minibatches(settings):
    """Of a trainer that is shown 48 of a player's decisions."""
    spec, rng = make_spec(), np.random.default_rng(0)
    with stand_in_learners() as updates:
        trainer = Behavior("Test", spec, make_settings(make_config(settings)), 0).trainer
    for _ in range(48):
        trainer.observe(make_steps(spec, [(0, [rng.random(3, "f4")], 1.0, None)]))
        trainer.learn()
        trainer.act(
            taught=HeuristicActions(np.ones(1, bool), Actions.of(None, None, 1, spec.actions))
        )
    return dict(updates)


def acting_program(settings):
    built, rng = functions(settings), np.random.default_rng(0)
    inputs = random_minibatch(rng, built) | draw_noise(rng, policy_noise(built.spec), 8)
    return jax.jit(built.act).lower(built.init(rng), inputs | {"exploration": 1.0}).as_text()


def misses_its_practice(settings):
    """Whether a bundle of a run says that it could not practise."""
    play({})
    own = load_config(make_config(settings))
    with mock.patch("playsmith.tools.adapting._log") as log:
        spec = BehaviorSpec.from_json(saved_behavior(RunFolder(RUN), "Scripted")["spec"])
        adapting_behavior("Scripted", spec, own.default_settings, RunFolder(RUN), own, False)
    return log.warning.called


def actions(settings):
    return [agent.actions for agent in play(settings)[2]]


def opponent_actions(settings):
    return actions(settings)[1]


def diary(settings):
    return play(settings)[1]


def saved_files(settings):
    play(settings)
    return sorted(path.name for path in RUN.rglob("*") if path.suffix in (".onnx", ".safetensors"))


def steps_of_the_curves(settings):
    play(settings)
    return sorted(read_curves(RUN / "Scripted")["Environment/Episode Length"])


def rival_s_rating(settings):
    """Of another behavior, whose own settings stay as they are."""

    def lose(agent, action):
        agent.add_reward(-1)
        agent.end_episode()

    config = make_config(settings)
    config["behaviors"] = {"Rival": {"self_play": {"initial_elo": 1200}}}
    config["default_settings"]["self_play"]["team_change"] = 8
    dry_run(config, lambda: Game(Scripted(do=lose, behavior="Rival"), Scripted(do=lose, team=1)))
    return read_curves(RUN / "Rival")["Self-play/ELO"]


def is_stopped(run, message):
    try:
        run()
    except PlaysmithError as error:
        if message not in str(error):
            raise
        return True
    return False


def glitching(value):
    class Glitch(Clock):
        def observe(self):
            return [value if self.academy.steps_taken == 5 else 0, 0]

    return Glitch


def is_stopped_by_a_nan(settings):
    return is_stopped(lambda: play(settings, glitching(math.nan)), "must be finite")


def minibatches_after_a_glitch(settings):
    return dict(play(settings, glitching(1e9))[0])


def second_run(settings):
    """How many updates it makes in a first run's folder, unless it is refused."""
    play({"max_steps": 16})
    results = []
    is_stopped(lambda: results.append(len(play(settings)[0]["main"])), "--resume")
    return results


def is_refused_a_wider_start(settings):
    play({"max_steps": 4, "checkpoint_settings.run_id": "first"})
    wider = {"network_settings.hidden_units": 40, "checkpoint_settings.initialize_from": "first"}
    return is_stopped(lambda: play(settings | wider), "hidden_units was")


def is_played_in_this_process(settings):
    def make(home=os.getpid()):  # noqa: B008
        return Game(Scripted(lambda agent: [os.getpid() == home]))

    return bool(dry_run(make_config(settings), make)["main"][0]["obs_0"].all())


class Pair(ParallelEnv):
    """Two agents with equal spaces, and names that have nothing in common."""

    agents = possible_agents = ("first_0", "second_0")

    def observation_space(self, agent):
        return Discrete(2)

    action_space = observation_space

    def reset(self, seed=None, options=None):
        return dict.fromkeys(self.agents, 0), {agent: {} for agent in self.agents}

    def step(self, actions):
        return tuple(dict.fromkeys(self.agents, each) for each in (0, 1.0, False, False, {}))


def models_of_a_pair(settings):
    dry_run(make_config(settings), Pair)
    return len(list(RUN.glob("*.onnx")))


class Arguments(dict):
    __hash__ = object.__hash__  # a case's values are the keys of a cache


def seen_in_a_game_with_arguments(settings):
    def make(seen=0):
        return Game(Scripted(lambda agent: [seen]))

    return dry_run(make_config(settings), make)["main"][0]["obs_0"].max()


class BuildInAThread(StandIn):
    """Takes the place of a Unity build's process, and notes all that it is told."""

    def __init__(self, command, shown, launches, quits):
        at = command.index("--mlagents-port")
        self.port, self.quits, self.heard = int(command[at + 1]), quits, []
        self.told = {"flags": command[1:at], "shown": shown, "heard": self.heard}
        launches.append(self)
        unset = dict.fromkeys(("logFile", "name", "marks"))
        versions = {"protocol": "1.5.0", "package": "3.0.0"}
        game = {"game": lambda: Game(Clock(max_steps=4)), "mlagents_port": self.port}
        super().__init__(argparse.Namespace(**unset, **versions, **game))
        self.thread = threading.Thread(target=self.serve)
        self.thread.start()

    def serve(self):
        with contextlib.suppress(QuitError, grpc.RpcError):
            self.run()

    def exchange(self, *arguments, **options):
        reply = super().exchange(*arguments, **options)
        self.heard.append(reply.SerializeToString())
        return reply

    def misbehave(self, count):
        if self.quits and count == 3:
            self.exchange(status=CLOSE)

    def stop(self, patience):
        self.thread.join()


def unity_builds(settings, quitting=0, message="no error is expected"):
    """Each build that a run of 8 steps launches, of which so many quit early."""
    launches = []

    def launch(command, on_exit, shown):
        return BuildInAThread(command, shown, launches, len(launches) < quitting)

    Path("Build").touch(0o755)
    config = make_config({"max_steps": 8, "env_settings.base_port": free_port()} | settings)
    with mock.patch.object(unity, "GameProcess", launch):
        stopped = is_stopped(lambda: dry_run(config, "Build", seed=None), message)
    return launches, stopped


def told_to_unity(settings):
    return [build.told for build in unity_builds(settings)[0]]


def is_on_a_high_port(settings):
    return unity_builds(settings)[0][0].port >= 20_000


def ports_for_the_editor(settings):
    with mock.patch.object(unity.GrpcServer, "bind", return_value=False) as bind:
        is_stopped(lambda: dry_run(make_config(settings), None), "is in use")
    return [call.args[0] for call in bind.call_args_list]


def launches_of_a_build_that_quits_twice(settings):
    return len(unity_builds(settings, 2, "no more restarts")[0])


def gives_up_waiting(settings):
    return unity_builds(settings, message="did not answer")[1]


def ending_in_godot(settings):
    """Of an episode of 20 frames: its length in decisions, and whether it was cut short."""
    launch = Launch(load_config(make_config(settings)).env_settings)
    with open_environment(make_game("Game", agents=1, frames=20), launch=launch) as game:
        for length, steps in enumerate(
            players.play(game, ModelSource("random").players(game, 0, False), 0)
        ):
            if truncated := steps["shared_policy"].terminals.truncated.tolist():
                return length, truncated
    return None


def snapshots_of_a_bundle(settings):
    return Bundle(bundle(make_config(settings), lambda: Game(Scripted()))).control.snapshots


def cases(look, prefix="", given=None, **changes):
    """With the settings `given`, each of the `changes` shows in `look`."""
    return [(prefix + name, value, look, given or {}) for name, value in changes.items()]


MEMORY = {"network_settings.memory.memory_size": 8, "network_settings.memory.sequence_length": 4}
NORMALIZED = {"network_settings.normalize": True}
CURIOUS = {"reward_signals.extrinsic.strength": 1, "reward_signals.curiosity.strength": 1}
CLONING = {"behavioral_cloning.demo_path": RECORDING}
SELF_PLAY = {
    "network_settings.deterministic": True,  # so that only weights can change an action
    "self_play.save_steps": 8,
    "self_play.swap_steps": 4,
    "self_play.team_change": 1000,
    "self_play.play_against_latest_model_ratio": 0,
}
EVALUATED = {"evaluation.interval": 12, "evaluation.episodes": 2}
# The episodes of `Clock` earn -0.13 and then 0.90, which is smoothed to 0.64.
LESSON = {"completion_criteria.behavior": "Scripted", "completion_criteria.threshold": 0.8}
UNSMOOTHED = LESSON | {"completion_criteria.signal_smoothing": False}


def algorithm_cases(kind):
    given, prefix = {"trainer_type": kind}, f"{kind}."
    host = minibatches if ALGORITHMS[kind].trains else taught_minibatches
    yield from cases(host, prefix, given, batch_size=4, buffer_size=24, learning_rate=0.1)
    yield from cases(update_program, prefix, given, max_grad_norm=0.5)
    if kind in ("ppo", "poca"):
        yield from cases(host, prefix, given, beta=0.1, epsilon=0.3, lambd=0.5, num_epoch=1)
        yield from cases(host, prefix, given, scale_rewards=True)
        yield from cases(host, prefix, given | NORMALIZED, normalize_before_update=True)
        yield from cases(host, "", given, time_horizon=2)
        yield from cases(update_program, prefix, given, joint_ratio=True, target_kl=0.01)
        yield from cases(first_weights, prefix, given, init_sigma=0.5)
    else:
        yield from cases(host, prefix, given, buffer_init_steps=30, update_interval=16)
        yield from cases(host, prefix, given, steps_per_update=2)
    if kind in ("sac", "dqn"):
        yield from cases(host, prefix, given | MEMORY, burn_in=3)
        yield from cases(update_program, prefix, given, tau=0.5)
        yield from cases(saved_files, prefix, given, save_replay_buffer=False)
    if kind != "cloning":
        yield from cases(host, "reward_signals.extrinsic.", given, gamma=0.5, strength=2)


def signal_cases(name):
    prefix = f"reward_signals.{name}."
    given = {prefix + "demo_path": RECORDING} if name == "gail" else {prefix + "strength": 1}
    yield from cases(minibatches, prefix, given, gamma=0.5, strength=2)
    yield from cases(update_program, prefix, given, learning_rate=0.1)
    yield from cases(first_weights, prefix, given, encoding_size=8)
    yield from cases(
        first_weights, prefix + "network_settings.", given, hidden_units=8, num_layers=3
    )
    yield from cases(update_program, prefix + "network_settings.", given, normalize=True)
    if name == "gail":
        yield from cases(first_weights, prefix, given, use_actions=True, use_vail=True)


def sampler_cases(kind, **changes):
    return cases(diary, f"{kind}.", {f"{kind}.seed": 1}, **changes)


PPO, DQN, SAC, ADAPT = ({"trainer_type": kind} for kind in ("ppo", "dqn", "sac", "adapt"))
CASES = [
    *(case for kind in ALGORITHMS for case in algorithm_cases(kind)),
    *cases(first_weights, "adapt.", ADAPT, residual_units=8, anchor_states=32),
    *cases(update_program, "adapt.", ADAPT, tau=0.5, max_drift=0.1, anchor_weight=2),
    *cases(taught_minibatches, "adapt.", ADAPT, n_step=3),
    *cases(update_program, "adapt.", ADAPT, critic_warm_up=1, critic_decay=0),
    *cases(acting_program, "adapt.", ADAPT, explore=0.5),
    *cases(misses_its_practice, "adapt.", ADAPT, practice_steps=0),
    *cases(first_weights, "ppo.", PPO, shared_critic=True),
    *cases(update_program, "ppo.", PPO, critic_layer_norm=True),
    *cases(first_weights, "sac.", SAC, init_entcoef=0.5),
    *cases(update_program, "sac.", SAC, scale_rewards=True, critic_layer_norm=True),
    *cases(minibatches, "sac.", SAC, n_step=3),
    *cases(minibatches, "sac.", SAC | CURIOUS, reward_signal_steps_per_update=8),
    *cases(minibatches, "dqn.", DQN, n_step=1),
    *cases(update_program, "dqn.", DQN, double_q=False),
    *cases(actions, "dqn.", DQN, exploration_final_eps=1, exploration_steps=1000),
    *cases(actions, "dqn.", DQN | {"dqn.exploration_steps": 1000}, exploration_initial_eps=0),
    *cases(first_weights, "network_settings.", PPO, hidden_units=8, num_layers=3),
    *cases(update_program, "network_settings.", PPO, normalize=True),
    *cases(actions, "network_settings.", PPO, deterministic=True),
    *cases(first_weights, "network_settings.memory.", MEMORY, memory_size=4),
    *cases(update_program, "network_settings.memory.", MEMORY, sequence_length=2),
    *(case for name in ("curiosity", "rnd", "gail") for case in signal_cases(name)),
    *cases(minibatches, "behavioral_cloning.", CLONING, strength=0.5, steps=40, num_epoch=1),
    *cases(minibatches, "behavioral_cloning.", CLONING, samples_per_update=8, batch_size=4),
    *cases(opponent_actions, "self_play.", SELF_PLAY, save_steps=1000, swap_steps=1000, window=1),
    *cases(opponent_actions, "self_play.", SELF_PLAY, play_against_latest_model_ratio=1),
    *cases(diary, "self_play.", SELF_PLAY, team_change=16),
    *cases(rival_s_rating, "self_play.", SELF_PLAY, initial_elo=2000),
    *cases(diary, "evaluation.", EVALUATED, interval=24, episodes=3, target_reward=-9, patience=1),
    *cases(diary, "completion_criteria.", UNSMOOTHED, threshold=-9, min_lesson_length=5),
    *cases(diary, "completion_criteria.", UNSMOOTHED, signal_smoothing=True, require_reset=True),
    *sampler_cases("constant", value=2),
    *sampler_cases("uniform", seed=2, min_value=-1, max_value=2),
    *sampler_cases("gaussian", seed=2, mean=2, st_dev=2),
    *sampler_cases("multirangeuniform", seed=2, intervals=((0, 1), (2, 3))),
    *cases(diary, max_steps=24),
    *cases(actions, threaded=True),
    *cases(steps_of_the_curves, summary_freq=24),
    *cases(is_stopped_by_a_nan, drop_bad_episodes=True),
    *cases(minibatches_after_a_glitch, clip_outliers=False),
    *cases(snapshots_of_a_bundle, keep_good_weights=False),
    *cases(saved_files, checkpoint_interval=24, keep_checkpoints=1, even_checkpoints=True),
    *cases(saved_files, "checkpoint_settings.", {"max_steps": 4}, checkpoint_seconds=1e-12),
    *cases(diary, "checkpoint_settings.", max_minutes=1e-12),
    *cases(second_run, "checkpoint_settings.", resume=True, load_model=True, force=True),
    *cases(
        second_run, "checkpoint_settings.", {"checkpoint_settings.resume": True}, inference=True
    ),
    *cases(is_refused_a_wider_start, "checkpoint_settings.", {"max_steps": 4}, grow=True),
    *cases(diary, "env_settings.", seed=1, num_envs=2),
    *cases(is_played_in_this_process, "env_settings.", workers=1),
    *cases(seen_in_a_game_with_arguments, "env_settings.", env_kwargs=Arguments(seen=1)),
    *cases(models_of_a_pair, "env_settings.", share_policy=True),
    *cases(
        is_on_a_high_port, "env_settings.", {"env_settings.base_port": 15_005}, base_port=20_005
    ),
    *cases(ports_for_the_editor, "env_settings.", editor_port=5005),
    *cases(gives_up_waiting, "env_settings.", timeout_wait=1e-12),
    *cases(
        launches_of_a_build_that_quits_twice,
        "env_settings.",
        {"env_settings.restarts_rate_limit_period_s": 10**6},
        max_lifetime_restarts=0,
        restarts_rate_limit_n=2,
        restarts_rate_limit_period_s=0,
    ),
    *cases(ending_in_godot, "env_settings.", action_repeat=2, endings_are_timeouts=True),
    *cases(told_to_unity, "env_settings.", num_areas=2),
    *cases(told_to_unity, "engine_settings.", width=9, height=9, quality_level=1, time_scale=2),
    *cases(told_to_unity, "engine_settings.", target_frame_rate=9, capture_frame_rate=9),
    *cases(told_to_unity, "engine_settings.", no_graphics=True),
    *cases(
        told_to_unity, "engine_settings.", {"env_settings.num_envs": 2}, no_graphics_monitor=True
    ),
    *cases(told_to_unity, debug=True),
]

# Keys that are read, because they come with a block that is shared, and that nothing can use.
ACTING_KEYS = "deterministic", "memory.memory_size", "memory.sequence_length"
REFUSED = {f"poca.{key}" for key in ("shared_critic", "critic_layer_norm")}
WITHOUT_EFFECT = {
    "checkpoint_settings.train_model",  # nor has it any in ML-Agents
    "constant.seed",  # a constant draws nothing
    *REFUSED,
    "adapt.burn_in",  # a frozen actor's stored memory needs no refreshing
    "adapt.save_replay_buffer",  # a game says so as it saves
    "cloning.burn_in",  # a teaching bundle learns from every row of a sequence
    "cloning.save_replay_buffer",  # a game says so as it saves
    *(  # the game's own reward has no model
        f"reward_signals.extrinsic.network_settings.{key}"
        for key in ("hidden_units", "num_layers", "normalize", *ACTING_KEYS)
    ),
    *(  # a reward model neither acts nor remembers
        f"reward_signals.{name}.network_settings.{key}"
        for name in ("curiosity", "rnd", "gail")
        for key in ACTING_KEYS
    ),
}


@cache
def observe(look, settings, attempt=0):
    """A digest of what `look` finds, in a folder of its own."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        found = sorted(leaves(look(dict(settings))), key=lambda leaf: leaf[0])
    plain = [
        (path, x.shape, x.tobytes()) if isinstance(x, np.ndarray) else (path, x)
        for path, x in found
    ]
    return hashlib.sha256(repr(plain).encode()).hexdigest()


def test_every_numeric_or_boolean_setting_has_a_case():
    covered = {name for name, *_ in CASES} | WITHOUT_EFFECT
    assert set(numeric_settings()) == covered - {"env_settings.env_kwargs"}  # which is a mapping


@pytest.mark.parametrize(
    ("name", "value", "look", "given"),
    CASES,
    ids=[f"{name}-{kind_of(given)}" for name, _, _, given in CASES],
)
def test_a_setting_changes_something(name, value, look, given):
    before, again = (observe(look, tuple(given.items()), attempt) for attempt in (0, 1))
    assert before == again, "what differs by itself can show nothing"
    assert observe(look, tuple((given | {name: value}).items())) != before
