"""Routes each behavior's steps to its trainer, or under self-play also to its opponents."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from playsmith.config.run_settings import AutoSettings, RunSettings
from playsmith.envs.base import Environment
from playsmith.errors import PlaysmithError
from playsmith.results.folder import RunFolder
from playsmith.runner.auto import AutoBehavior, resumed_settings
from playsmith.runner.curriculum import Curriculum
from playsmith.runner.probe import Played
from playsmith.runner.self_play import SelfPlay, SelfPlayBehavior
from playsmith.settings.behavior import TrainerSettings
from playsmith.spec import Array, BehaviorSpec
from playsmith.steps import Actions, Steps, check_steps

if TYPE_CHECKING:
    from playsmith.runner.behavior import Behavior

_SETTLING_STEPS = 100  # of the game, after which an absent team or behavior is worth a warning


class Dispatcher:
    """Holds a run's behaviors, adding each when it first appears, and answers the game's steps."""

    def __init__(self, settings: RunSettings, environment: Environment, folder: RunFolder) -> None:
        self.behaviors: dict[str, Behavior] = {}
        self.self_play = SelfPlay()
        self.curriculum = Curriculum(settings.environment_parameters, environment.steps_under_way)
        self.seconds: dict[str, float] = defaultdict(float)  # spent on each kind of work
        self.probing: dict[str, AutoBehavior] = {}  # which join `behaviors` after their probe
        self.explanations: list[str] = []  # of what `auto` has chosen, until they are shown
        self.settings = settings  # with what it has chosen
        self._environment = environment
        self._folder = folder
        self._game_steps = 0
        self._settled = False
        if not settings.default_settings:
            self.curriculum.require_known(settings.behaviors)

    def answer(self, steps: dict[str, Steps]) -> dict[str, Actions]:
        """The actions for one step of the game. The behaviors learn from it on the way."""
        for name, agents in self._environment.take_lost().items():
            if name in self.behaviors or name in self.probing:
                self._abandon(name, agents)
        actions = {name: self._route(name, each) for name, each in steps.items()}
        self._game_steps += 1
        if not (self._settled or self.probing) and self._game_steps >= _SETTLING_STEPS:
            self._settled = any(each.trainer.episodes_ended for each in self.behaviors.values())
            if self._settled:
                self.warn_of_absent()
        return actions

    def add(self, name: str, spec: BehaviorSpec, saved: dict[str, Any] | None = None) -> "Behavior":
        """Add a behavior. One that is resumed has the settings that its checkpoint `saved`."""
        from playsmith.runner.behavior import Behavior  # loads JAX: see `GameDriver.reset`
        from playsmith.runner.warm_start import initialize

        run, own = self.settings, self.settings.for_behavior(name)
        if saved and isinstance(own, AutoSettings):
            own = resumed_settings(own, saved, f"The run in {self._folder.path}")
            self._settle(name, own)
        if not own.algorithm.trains:
            raise PlaysmithError(
                f"Behavior {name!r} has trainer_type {own.trainer_type}, which is for `playsmith "
                "bundle`. Train with ppo or sac. To learn from recordings use `playsmith clone`, "
                "or behavioral_cloning under ppo."
            )
        seed, order = run.env_settings.seed, self._environment.image_order
        order = run.env_settings.image_order if order == "auto" else order
        behavior = Behavior(name, spec, own, seed, run.torch_settings.device, order)
        if not saved:
            initialize(behavior, run.checkpoint_settings, self._environment.specs)
        behavior.check_exports()
        self.behaviors[name] = behavior
        self._folder.name_files(name)
        if own.self_play:
            playing = SelfPlayBehavior(behavior.trainer, own.self_play, seed, own.drop_bad_episodes)
            self.self_play.behaviors[name] = playing
        return behavior

    def add_all(self) -> None:
        """Add the behaviors that the game has shown so far, and check that resumed ones fit it."""
        for name, spec in self._environment.specs.items():
            if behavior := self.behaviors.get(name):
                spec.require_fit(name, behavior.trainer.spec, f"The run in {self._folder.path}")
            elif not isinstance(self.settings.for_behavior(name), AutoSettings):
                self.add(name, spec)
            elif name not in self.probing:
                self.probing[name] = AutoBehavior(name, spec, self.settings, self._environment)
                self.explanations.append(f"{name}: playing at random for a while, to see the game.")

    def abandon_episodes(self) -> None:
        """Close all open episodes, which a reset of the game leaves without an ending."""
        for name in (*self.behaviors, *self.probing):
            self._abandon(name, None)
        self.curriculum.abandon_episodes()

    def warn_of_absent(self) -> None:
        """Warn of a rival team or a lesson's behavior that has not appeared so far."""
        self.self_play.warn_if_alone()
        self.curriculum.warn_of_absent(self.behaviors)

    def _route(self, name: str, steps: Steps) -> Actions:
        if auto := self.probing.get(name):
            if not auto.settings.drop_bad_episodes:
                check_steps(name, auto.probe.spec, steps)
            auto.probe.observe(steps, self._game_steps)
            if not auto.probe.done:
                return auto.probe.act(steps)
            self._end_probe(auto, steps)
        behavior = self.behaviors[name]
        if not behavior.settings.drop_bad_episodes:
            check_steps(name, behavior.trainer.spec, steps)
        if name in self.self_play.behaviors:
            return self.self_play.answer(name, steps, partial(self._train, behavior))
        return self._train(behavior, steps)

    def _end_probe(self, auto: AutoBehavior, latest: Steps) -> None:
        """Add a behavior with the settings chosen for it, and its probe as its first steps."""
        name, history = auto.name, auto.probe.history
        settings, lines = auto.choose()
        self._settle(name, settings)
        behavior = self.add(name, auto.probe.spec)
        del self.probing[name]
        behavior.fit_normalizer([*(x.steps for x in history if isinstance(x, Played)), latest])
        for event in history:
            if not isinstance(event, Played):
                behavior.trainer.abandon_episodes(event.agents)
            elif settings.self_play:
                behavior.replay(*self.self_play.learning_part(*event))
            else:
                behavior.replay(*event)
        saved = f"  All of it is in {self._folder.configuration}, to edit and train with."
        self.explanations += [*lines, saved]

    def _settle(self, name: str, own: TrainerSettings[Any]) -> None:
        self.settings = replace(self.settings, behaviors=self.settings.behaviors | {name: own})

    def _train(self, behavior: "Behavior", steps: Steps) -> Actions:
        actions = behavior.answer(steps, self.seconds)
        self.curriculum.observe(behavior.trainer, steps, behavior.settings.max_steps)
        return actions

    def _abandon(self, name: str, agents: Array | None) -> None:
        if auto := self.probing.get(name):
            auto.probe.abandon(agents)
            return
        self.behaviors[name].trainer.abandon_episodes(agents)
        if own := self.self_play.behaviors.get(name):
            own.runner.episodes.abandon(agents)
