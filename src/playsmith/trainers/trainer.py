"""One behavior's whole learning loop: observe, learn, act."""

import math
from collections import deque
from typing import Any

import numpy as np

from playsmith.errors import PlaysmithError
from playsmith.experience.columns import draw_noise, policy_noise
from playsmith.experience.episodes import Episodes, Places
from playsmith.experience.moments import Moments, blank_normalizer, normalizer_inputs
from playsmith.settings import TrainerSettings
from playsmith.spec import Array, Arrays, BehaviorSpec
from playsmith.stats import Stats
from playsmith.steps import Actions, Decisions, Steps, Terminals, random_actions
from playsmith.trainers.protocols import (
    Graph,
    Learned,
    Learner,
    Outcome,
    State,
    Update,
)
from playsmith.trainers.schedules import make_schedule

RECENT_EPISODES = 100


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
        self.blunders = 0.0
        """The chance that a decision is replaced by a random one."""
        self.step = 0
        """Decisions whose outcome has been seen while learning, over all agents."""
        self.gradient_steps = 0
        self.episodes_ended = 0
        self.recent_rewards: deque[float] = deque(maxlen=RECENT_EPISODES)
        self.stats = Stats()
        self.latest_metrics: dict[str, float] = {}
        self._actor = actor
        self._noise, shuffling = rng.spawn(2)
        self._noise_layout = {n: c for n, c in policy_noise(spec).items() if n in actor.inputs}
        self.schedule = make_schedule(spec, settings, learner, shuffling)
        self._episodes = Episodes(self.schedule.layouts.memory_size)
        self._waiting: tuple[Places, Arrays] | None = None
        self._recording = False
        normalizer = blank_normalizer(spec, settings.network_settings.normalize)
        self.adopt(Learned(state, normalizer, Moments.blank()))

    def observe(self, steps: Steps) -> None:
        decisions, terminals = steps
        self._recording = self.learning and self.schedule.wants_rows
        if len(terminals.agent):
            self._observe_terminals(terminals)
        self._waiting = None
        if len(decisions.agent):
            self._observe_decisions(decisions)

    def act(self, greedy: bool = False) -> Actions:
        """Answer the decisions that were observed last."""
        actions, outputs, count = self.spec.actions, {}, 0
        if self._waiting:
            places, inputs = self._waiting
            count = len(places.slot)
            feed = self._weights | inputs | draw_noise(self._noise, self._noise_layout, count)
            exploration = 0 if greedy else self.schedule.exploration(self.step)
            feed["exploration"] = np.array(exploration, np.float32)
            outputs = self._actor(feed)
            if "next_memory" in outputs:
                self._episodes.remember(places, outputs["next_memory"])
            outputs["overruled"] = np.zeros(count, bool)
            if self.blunders:
                self._blunder(outputs, inputs["action_masks"])
            if self._recording:
                self.schedule.store.amend(outputs)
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
        if not (self.learning and self.schedule.due(self.step)):
            return None
        return self.schedule.begin(self.learned, self.step, self._episodes.open)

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
        self.latest_metrics = outcome.metrics
        self.gradient_steps += outcome.gradient_steps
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

    def drop_episodes(self, agents: Array) -> None:
        """Forget these agents' open episodes, with all that is held of them."""
        self.schedule.store.drop(self._episodes.abandon(agents))

    def save_learned(self) -> dict[str, Any]:
        """What has been learned, without the experience or the moment of play."""
        state, normalizer, returns = self.learned
        return {
            "step": self.step,
            "gradient_steps": self.gradient_steps,
            "state": {name: np.asarray(array) for name, array in state.items()},
            "normalizer": {key: moments._asdict() for key, moments in normalizer.items()},
            "returns": returns._asdict(),
        }

    def load_learned(self, saved: dict[str, Any]) -> None:
        self.step, self.gradient_steps = saved["step"], saved["gradient_steps"]
        normalizer = {key: Moments(**fields) for key, fields in saved["normalizer"].items()}
        self.adopt(Learned(saved["state"], normalizer, Moments(**saved["returns"])))

    def save(self, experience: bool = True) -> dict[str, Any]:
        return self.save_learned() | {
            "episodes_ended": self.episodes_ended,
            "recent_rewards": np.array(self.recent_rewards, np.float64),
            "noise": self._noise.bit_generator.state,
            "stats": self.stats.save(),
            "episodes": self._episodes.save(),
            "schedule": self.schedule.save(experience),
        }

    def load(self, saved: dict[str, Any]) -> None:
        self.load_learned(saved)
        self.episodes_ended = saved["episodes_ended"]
        self.recent_rewards.extend(saved["recent_rewards"].tolist())
        self._noise.bit_generator.state = saved["noise"]
        self.stats.load(saved["stats"])
        self._episodes.load(saved["episodes"])
        self.schedule.load(saved["schedule"])

    def _blunder(self, outputs: Arrays, mask: Array) -> None:
        """What the game gets is what is stored, and marked as not the policy's own choice."""
        rows = outputs["overruled"] = self._noise.random(len(mask)) < self.blunders
        drawn = random_actions(self.spec.actions, mask[rows], self._noise)
        for name, values in drawn._asdict().items():
            if name in outputs:
                outputs[name][rows] = values

    def _observe_terminals(self, terminals: Terminals) -> None:
        known, places, total_reward = self._episodes.end(terminals)
        self.episodes_ended += len(total_reward)
        self.recent_rewards.extend(total_reward.tolist())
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
        if self._recording:
            rows = inputs | places._asdict() | {"reward": reward, "terminated": terminated}
            self.schedule.store.append(rows)
            self.step += int(np.count_nonzero(places.step))


def run_to_end(update: Update) -> Outcome:
    try:
        while True:
            next(update)
    except StopIteration as finished:
        outcome: Outcome = finished.value
        return outcome
