"""One behavior's whole learning loop: observe, learn, act."""

import math
from typing import Any

import numpy as np

from playsmith.errors import PlaysmithError
from playsmith.experience.episodes import Episodes, Places
from playsmith.experience.moments import Moments, blank_normalizer, normalizer_inputs
from playsmith.settings import TrainerSettings
from playsmith.spec import Array, Arrays, BehaviorSpec
from playsmith.stats import Stats
from playsmith.steps import Actions, Decisions, Steps, Terminals
from playsmith.trainers.on_policy import OnPolicySchedule
from playsmith.trainers.protocols import (
    Graph,
    Learned,
    Learner,
    Outcome,
    State,
    Update,
    UpdateSchedule,
)


class Trainer:
    """Call `observe` and then `act` for each of the game's steps, and `learn` at any time."""

    def __init__(
        self,
        behavior: str,
        spec: BehaviorSpec,
        settings: TrainerSettings[Any],
        *,
        actor: Graph,
        learner: Learner,
        state: State,
        rng: np.random.Generator,
    ) -> None:
        self.behavior = behavior
        self.spec = spec
        self.settings = settings
        self.learning = True
        self.step = 0
        """Decisions whose outcome has been seen while learning, over all agents."""
        self.stats = Stats()
        self._actor = actor
        self._noise, shuffling = rng.spawn(2)
        self._schedule: UpdateSchedule = OnPolicySchedule(spec, settings, learner, shuffling)
        self._episodes = Episodes(settings.network_settings.memory_size)
        self._waiting: tuple[Places, Arrays] | None = None
        normalizer = blank_normalizer(spec, settings.network_settings.normalize)
        self.adopt(Learned(state, normalizer, Moments.blank()))

    def observe(self, steps: Steps) -> None:
        decisions, terminals = steps
        if len(terminals.agent):
            self._observe_terminals(terminals)
        self._waiting = None
        if len(decisions.agent):
            self._observe_decisions(decisions)

    def act(self) -> Actions:
        """Answer the decisions that were observed last."""
        actions, outputs, count = self.spec.actions, {}, 0
        if self._waiting:
            places, inputs = self._waiting
            count = len(places.slot)
            feed = self._weights | inputs
            feed["exploration"] = np.array(self._schedule.exploration(self.step), np.float32)
            feed["normal_noise"] = self._noise.standard_normal(
                (count, actions.continuous), np.float32
            )
            feed["uniform_noise"] = self._noise.random((count, actions.choices), np.float32)
            outputs = self._actor(feed)
            if "next_memory" in outputs:
                self._episodes.remember(places, outputs["next_memory"])
            if self.learning:
                self._schedule.store.amend(outputs)
        return Actions.of(outputs.get("continuous"), outputs.get("discrete"), count, actions)

    def learn(self) -> None:
        """Run the updates that are due, to their end."""
        while update := self.begin_update():
            if not self.finish_update(run_to_end(update)):
                raise PlaysmithError(
                    f"An update of behavior {self.behavior!r} at step {self.step} gave numbers "
                    "that are not finite, and was discarded. Lower learning_rate, turn on "
                    "normalize if observations are large, or make the rewards smaller."
                )

    def begin_update(self) -> Update | None:
        """The next update if one is due. Agents keep their weights until `finish_update`."""
        if not (self.learning and self._schedule.due(self.step)):
            return None
        return self._schedule.begin(self.learned, self.step, self._episodes.open)

    def finish_update(self, outcome: Outcome) -> bool:
        """Adopt an update's result, unless it is not finite."""
        before = self.learned
        self.adopt(outcome.learned)
        # The metrics include the gradient's norm, so they speak for the optimiser's state too.
        finite = all(map(math.isfinite, outcome.metrics.values()))
        if not (finite and all(np.isfinite(array).all() for array in self._weights.values())):
            self.adopt(before)
            return False
        for name, value in outcome.metrics.items():
            self.stats.add(name, value)
        return True

    def adopt(self, learned: Learned) -> None:
        self.learned = learned
        names = (name for name in self._actor.inputs if name in learned.state)
        self._weights = {name: np.asarray(learned.state[name]) for name in names}
        self._weights |= normalizer_inputs(learned.normalizer)

    @property
    def weights(self) -> Arrays:
        """All that the policy is made of: the actor's weights and the normaliser."""
        return self._weights

    def abandon_episodes(self) -> None:
        """The game has restarted. What its open episodes did so far is still learned from."""
        self._episodes.abandon()

    def save(self) -> dict[str, Any]:
        return {
            "step": self.step,
            "state": {name: np.asarray(array) for name, array in self.learned.state.items()},
            "normalizer": self.learned.normalizer,
            "returns": self.learned.returns,
            "noise": self._noise.bit_generator.state,
            "stats": self.stats.save(),
            "episodes": self._episodes.save(),
            "schedule": self._schedule.save(),
        }

    def load(self, saved: dict[str, Any]) -> None:
        self.step = saved["step"]
        normalizer = {key: Moments(*fields) for key, fields in saved["normalizer"].items()}
        self.adopt(Learned(saved["state"], normalizer, Moments(*saved["returns"])))
        self._noise.bit_generator.state = saved["noise"]
        self.stats.load(saved["stats"])
        self._episodes.load(saved["episodes"])
        self._schedule.load(saved["schedule"])

    def _observe_terminals(self, terminals: Terminals) -> None:
        known, places, total_reward = self._episodes.end(terminals)
        self.stats.add_all("reward", total_reward)
        self.stats.add_all("episode_length", places.step)
        inputs = self._inputs(
            tuple(sensor[known] for sensor in terminals.observations),
            np.ones((len(total_reward), self.spec.actions.choices), np.float32),
            places,
        )
        self._record(inputs, places, terminals.reward[known], ~terminals.truncated[known])

    def _observe_decisions(self, decisions: Decisions) -> None:
        places = self._episodes.advance(decisions)
        inputs = self._inputs(decisions.observations, decisions.mask.astype(np.float32), places)
        self._waiting = places, inputs
        self._record(inputs, places, decisions.reward, np.zeros(len(places.slot), bool))

    def _inputs(self, observations: tuple[Array, ...], mask: Array, places: Places) -> Arrays:
        inputs = dict(zip(self.spec.observation_keys, observations, strict=True))
        return inputs | {"action_masks": mask, "memory": places.memory}

    def _record(self, inputs: Arrays, places: Places, reward: Array, terminated: Array) -> None:
        if self.learning:
            rows = inputs | places._asdict() | {"reward": reward, "terminated": terminated}
            self._schedule.store.append(rows)
            self.step += int(np.count_nonzero(places.step))


def run_to_end(update: Update) -> Outcome:
    try:
        while True:
            next(update)
    except StopIteration as finished:
        outcome: Outcome = finished.value
        return outcome
