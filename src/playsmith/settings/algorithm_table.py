"""The table of algorithms: all that the rest of Playsmith knows about each `trainer_type`.

A shipped game reads it too, so it names each algorithm's JAX code without importing it.
"""

from typing import Literal, NamedTuple

from playsmith.settings import hyperparameters as hyper

Experience = Literal["rollout", "group_rollout", "replay", "teacher"]


class AlgorithmEntry(NamedTuple):
    settings: type[hyper.Hyperparameters]
    functions: str  # its pure functions, as `module:class` in `playsmith.algorithms`
    experience: Experience  # what it keeps and learns from, which decides its update schedule
    trains: bool = True  # with `playsmith train`
    bundles: bool = True  # with `playsmith bundle`
    continuous: bool = True  # it can learn continuous actions
    imitates: bool = True  # cloning and learned reward signals can train it too, on the desktop
    networks: int = 2  # of the configured size, for memory limits. Twins on one body count as one
    memories: int = 1  # how many networks carry a memory from one decision to the next
    frozen_actor: bool = False  # its network and normaliser stay as trained, so memories stay true


ALGORITHMS = {
    "ppo": AlgorithmEntry(hyper.PPOSettings, "ppo:PPO", "rollout"),
    "poca": AlgorithmEntry(hyper.PPOSettings, "ppo:PPO", "group_rollout", bundles=False),
    "sac": AlgorithmEntry(hyper.SACSettings, "sac:SAC", "replay", memories=2),
    "dqn": AlgorithmEntry(
        hyper.DQNSettings, "dqn:DQN", "replay", continuous=False, imitates=False, networks=1
    ),
    "adapt": AlgorithmEntry(
        hyper.AdaptSettings,
        "adapt:Adapt",
        "replay",
        trains=False,
        imitates=False,
        networks=1,
        frozen_actor=True,
    ),
    "cloning": AlgorithmEntry(
        hyper.TeachingSettings,
        "cloning:Cloning",
        "teacher",
        trains=False,
        imitates=False,
        networks=1,
    ),
}
