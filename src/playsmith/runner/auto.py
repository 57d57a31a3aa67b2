"""`trainer_type: auto` in a run: from a behavior's probe to its settings, and why it has them."""

import logging
from collections.abc import Collection
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from playsmith.config import load_config
from playsmith.config.auto import with_given
from playsmith.config.behaviors import merge
from playsmith.config.recipe import Facts, choose
from playsmith.config.run_settings import AutoSettings, RunSettings
from playsmith.demos.transitions import demonstrations, read_recordings
from playsmith.envs.base import Environment
from playsmith.errors import PlaysmithError
from playsmith.evaluation.saved_specs import find_start
from playsmith.results.folder import RunFolder
from playsmith.runner.checkpoint_fit import CRITIC_KEYS
from playsmith.runner.probe import Probe
from playsmith.settings.algorithm_table import ALGORITHMS
from playsmith.settings.behavior import TrainerSettings, settings_from_json
from playsmith.spec import BehaviorSpec

_log = logging.getLogger(__name__)


class AutoBehavior:
    """A behavior whose settings are yet to be chosen. What cannot work is refused at once."""

    def __init__(self, name: str, spec: BehaviorSpec, run: RunSettings, game: Environment) -> None:
        own = run.for_behavior(name)
        assert isinstance(own, AutoSettings)
        self.name, self.settings = name, own
        self.probe = Probe(name, spec, own.max_steps, run.env_settings.seed)
        self._given, self._algorithms = own.given, own.algorithms
        self._start = find_start(name, own.init_path, run.checkpoint_settings)
        if self._start and (trained := _trained_settings(self._start, name, own, game.specs)):
            self._keep_network(trained)
            if not run.checkpoint_settings.grow:
                _require_same_game(name, spec, RunFolder(self._start))
        else:
            self._start = None
        if spec.actions.continuous:
            self._require_continuous()
        order = game.image_order if run.env_settings.image_order == "auto" else None
        for block in filter(None, [own.reward_signals.gail, own.behavioral_cloning]):
            recordings = read_recordings(block.demo_path, order or run.env_settings.image_order)
            demonstrations(recordings, name, spec)

    def choose(self) -> tuple[TrainerSettings[Any], list[str]]:
        """After the probe: plain settings, and lines that say what they are and why."""
        facts = replace(self.probe.facts(), algorithms=self._algorithms, given=self._given)
        chosen, reasons = choose(facts)
        settings = with_given(chosen, self._given)
        if self._start:
            reasons = [*reasons, f"The algorithm and the network are those of {self._start}."]
        if facts.teams > 1 and not settings.self_play and "self_play" not in self._given:
            reasons = [*reasons, "Its teams all learn at once. For rivals, add `self_play: {}`."]
        self._warn(facts, settings)
        return settings, [self._describe(facts), *(f"  {reason}" for reason in reasons)]

    def _keep_network(self, trained: TrainerSettings[Any]) -> None:
        """Treat as given all that gives the weights that it starts from their meaning."""
        saved, kind = asdict(trained), trained.trainer_type
        hyper = saved["hyperparameters"]
        kept = {
            "network_settings": saved["network_settings"] | {"deterministic": False},
            "hyperparameters": {
                k: hyper[k] for k in hyper if f"hyperparameters.{k}" in CRITIC_KEYS
            },
        }
        self._given, self._algorithms = merge(kept, self._given), (kind,)
        source = f"Behavior {self.name!r} starts from {self._start}, so auto keeps its algorithm"
        with_given({"trainer_type": kind}, self._given, source)

    def _require_continuous(self) -> None:
        able = tuple(each for each in self._algorithms if ALGORITHMS[each].continuous)
        if not able:
            own = self.settings.given.get("hyperparameters", {})
            keys = [key for key in own if not hasattr(ALGORITHMS["sac"].settings, key)]
            raise PlaysmithError(
                f"Behavior {self.name!r} has continuous actions, which {self._algorithms[0]} "
                f"cannot learn, and auto has no other choice with {', '.join(keys) or self._start}"
                ". Leave that out."
            )
        self._algorithms = able

    def _describe(self, facts: Facts) -> str:
        length = facts.episode_length
        episodes = f"episodes of about {_count(length, 'step')}" if length else "no episode's end"
        share = facts.rewarded_share
        rewards = f"a reward on {100 * share:.3g}% of steps" if share else "no reward"
        return (
            f"{self.name}: in {_count(self.probe.steps, 'random step')}, auto saw "
            f"{_count(facts.agents, 'agent')}, {episodes}, and {rewards}. It chose:"
        )

    def _warn(self, facts: Facts, settings: TrainerSettings[Any]) -> None:
        # Whoever gave it another way to the reward knows that chance does not find it.
        guided = self.settings.reward_signals.learned or facts.imitates or self._start
        if not (facts.rewarded_share or guided):
            explores = bool(settings.reward_signals.learned)
            meanwhile = "can only explore" if explores else "learns nothing"
            _log.warning(
                f"Behavior {self.name!r} got no reward in {self.probe.steps:,} random steps. It "
                f"trains anyway, but {meanwhile} until it finds one. If its reward stays at 0, "
                "reward progress towards the goal, begin with an easier lesson, or add "
                f"{'recordings' if explores else 'curiosity or recordings'}."
            )
        if facts.episode_length is None:
            _log.warning(
                f"No episode of behavior {self.name!r} ended within "
                f"{self.probe.longest_episode:,} steps. It trains anyway, and if episodes are "
                "just long, all is well. If they never end, there is no mean reward to show and "
                "a stuck agent stays stuck: give it a step limit (Max Step in Unity, max_steps "
                "for an Agent)."
            )


def resumed_settings(own: AutoSettings, saved: dict[str, Any], source: str) -> TrainerSettings[Any]:
    """What a checkpoint's behavior was trained with, under the keys that are given now."""
    earlier = asdict(settings_from_json(saved))
    earlier["reward_signals"] = {name: x for name, x in earlier["reward_signals"].items() if x}
    return with_given(earlier, own.given, f"{source} keeps its algorithm")


def _count(number: float, thing: str) -> str:
    return f"{number:,.0f} {thing}{'s' * (round(number) != 1)}"


def _require_same_game(name: str, spec: BehaviorSpec, start: RunFolder) -> None:
    from playsmith.runner.warm_start import saved_behavior  # loads JAX

    if start.has_checkpoint:
        trained_for = BehaviorSpec.from_json(saved_behavior(start, name)["spec"])
        spec.require_fit(name, trained_for, f"the run in {start.path}")


def _trained_settings(
    start: Path, name: str, own: AutoSettings, game: Collection[str]
) -> TrainerSettings[Any] | None:
    """The settings of the weights that a behavior starts from, or None if `start` has none."""
    from playsmith.runner.warm_start import lacks_behavior, saved_behavior  # loads JAX

    run = RunFolder(start)
    if not own.init_path and lacks_behavior(run, name, game):
        return None
    if run.has_checkpoint:
        return settings_from_json(saved_behavior(run, name)["settings"])
    if not start.exists() or run.has_not_begun:
        raise PlaysmithError(
            f"Cannot start behavior {name!r} from {start}: there is no model there. Give a run "
            "that has trained, or an .onnx policy in one."
        )
    for folder in start, *start.parents[:2]:
        if (config := RunFolder(folder).configuration).is_file():
            model = run.find_model(name) if start.is_dir() else start
            owner = (
                model.stem.removesuffix("-best") if model.parent == folder else model.parent.name
            )
            trained = load_config(config)
            found = trained.behaviors.get(owner) or trained.for_behavior(name)
            if not isinstance(found, AutoSettings):
                return found
    raise PlaysmithError(
        f"Behavior {name!r} starts from {start}, which is not in a run's folder, so auto cannot "
        "tell what it was trained with. Give the run, or set trainer_type and network_settings."
    )
