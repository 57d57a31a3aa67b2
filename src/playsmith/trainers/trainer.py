"""One behavior's whole learning loop: observe, learn, act."""

import logging
import math
from collections import deque
from typing import Any

import numpy as np

from playsmith.errors import NonFiniteUpdateError
from playsmith.experience.episodes import Endings, Positions
from playsmith.experience.normalizer import blank_normalizer, normalizer_inputs
from playsmith.experience.outliers import OutlierClip, first_limits
from playsmith.settings.algorithm_table import Experience
from playsmith.settings.behavior import TrainerSettings
from playsmith.spec import Array, Arrays, BehaviorSpec
from playsmith.stats import Stats
from playsmith.steps import Actions, Decisions, Steps, Terminals, random_actions
from playsmith.steps.batches import HeuristicActions, take
from playsmith.trainers.control import Control
from playsmith.trainers.group_critic import GroupSchedule
from playsmith.trainers.learner import (
    Graph,
    Learned,
    Learner,
    State,
    Update,
    UpdateResult,
    run_to_end,
)
from playsmith.trainers.off_policy import OffPolicySchedule
from playsmith.trainers.on_policy import OnPolicySchedule
from playsmith.trainers.policy_runner import PolicyRunner
from playsmith.trainers.schedule import Auxiliary, UpdateSchedule
from playsmith.trainers.teaching import TeachingSchedule

_log = logging.getLogger(__name__)
RECENT_EPISODES = 100
_GLITCH = 100  # times its limit. A smaller outlier may be a rare part of the game.
_SCHEDULES: dict[Experience, type[UpdateSchedule[Any]]] = {
    "rollout": OnPolicySchedule,
    "group_rollout": GroupSchedule,
    "replay": OffPolicySchedule,
    "teacher": TeachingSchedule,
}


class Trainer:
    """Learns one behavior. Call `observe` and then `act` for each step, and `learn` at any time."""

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
        auxiliary: Auxiliary | None = None,
    ) -> None:
        self.behavior = behavior
        self.spec = spec
        self.learning = True
        self.random_share = 0.0
        """The chance that a decision is replaced by a random one."""
        self.stores_rows = True
        """If not, steps are counted and not learned from."""
        self.step = 0
        """Decisions whose outcome has been seen while learning, over all agents."""
        self.gradient_steps = 0
        self.episodes_ended = 0
        self.recent_rewards: deque[float] = deque(maxlen=RECENT_EPISODES)
        self.stats = Stats()
        self.latest_metrics: dict[str, float] = {}
        self.ended: tuple[Terminals, Endings] | None = None
        """The episodes that the latest steps closed."""
        self.control: Control | None = None
        """In a game, if the bundle has an `episode` graph."""
        noise, shuffling = rng.spawn(2)
        kind = _SCHEDULES[settings.algorithm.experience]
        self.schedule = kind(spec, settings, learner, auxiliary or Auxiliary(), shuffling)
        self._greedy = settings.network_settings.deterministic
        self._runner = PolicyRunner(spec, actor, self.schedule.layouts.memory_size, noise)
        self._tick = 0  # as `playsmith.experience.groups` counts
        self._waiting: tuple[Positions, Arrays] | None = None
        self._recording = False
        normalizer = blank_normalizer(spec, settings.normalizes)
        self.adopt(Learned(state, normalizer, {}))
        limits = first_limits(spec, settings)
        self._clips = {key: OutlierClip(*limit) for key, limit in limits.items()}
        self._warned_of_glitch = False

    @property
    def outliers(self) -> int:
        """How many observations and rewards have been clipped."""
        return sum(clip.clipped for clip in self._clips.values())

    @property
    def exploration(self) -> float:
        return 0.0 if self._greedy else self.schedule.exploration(self.step)

    @property
    def update_due(self) -> bool:
        return self.learning and self.schedule.due()

    def observe(self, steps: Steps) -> None:
        decisions, terminals = steps
        self._recording = self.learning and self.schedule.wants_rows
        self._tick += 2
        self.ended = None
        if len(terminals.agent):
            self._observe_terminals(terminals)
        self._waiting = None
        if len(decisions.agent):
            self._observe_decisions(decisions)

    def act(self, greedy: bool = False, taught: HeuristicActions | None = None) -> Actions:
        """Answer the decisions that were observed last, but for those that a teacher has."""
        actions, outputs, count = self.spec.actions, {}, 0
        if self._waiting:
            positions, inputs = self._waiting
            count, rng = len(positions.slot), self._runner.rng
            weights = self.weights
            if self.control:
                weights = self.weights_of(self.control.snapshot("playing", self.learned))
                inputs = inputs | self.control.acting_inputs(positions, rng)
            exploration = 0 if greedy else self.exploration
            outputs = self._runner.decide(weights, inputs, positions, exploration)
            if self.control:
                self.control.remember(positions, outputs)
            overruled = outputs.get("overruled")
            outputs["overruled"] = np.zeros(count, bool) if overruled is None else overruled > 0
            if self.random_share:
                rows = rng.random(count) < self.random_share
                drawn = random_actions(actions, inputs["action_masks"][rows], rng)
                self._overrule(outputs, rows, drawn)
            if taught:
                self._overrule(outputs, *taught)
                outputs["taught"] = taught.rows
            if self._storing:
                self.schedule.store.amend(outputs)
        return Actions.of(outputs.get("continuous"), outputs.get("discrete"), count, actions)

    def learn(self) -> None:
        """Run the updates that are due, to their end."""
        while update := self.begin_update():
            self.finish_or_raise(run_to_end(update))

    def finish_or_raise(self, outcome: UpdateResult) -> None:
        """Adopt an update's result, and raise if it is not finite."""
        if not self.finish_update(outcome):
            raise NonFiniteUpdateError(
                f"An update of behavior {self.behavior!r} at step {self.step} gave numbers "
                "that are not finite, and was discarded. Lower learning_rate, turn on "
                "normalize if observations are large, or make the rewards smaller."
            )

    def begin_update(self) -> Update | None:
        """The next update if one is due. Agents keep their weights until `finish_update`."""
        if not self.update_due:
            return None
        return self.schedule.begin(self.learned, self.step, self._runner.episodes.open)

    def finish_update(self, outcome: UpdateResult) -> bool:
        """Adopt an update's result, unless it is not finite."""
        before = self.learned
        self.adopt(outcome.learned)
        # The metrics include the gradient's norm, so they speak for the optimiser's state too.
        finite = all(map(math.isfinite, outcome.metrics.values()))
        if not (finite and all(np.isfinite(array).all() for array in self.weights.values())):
            self.adopt(before)
            return False
        for name, value in outcome.metrics.items():
            self.stats.add(name, value)
        self.latest_metrics = outcome.metrics or self.latest_metrics
        self.gradient_steps += outcome.gradient_steps
        return True

    def adopt(self, learned: Learned) -> None:
        self.learned, self.weights = learned, self._policy_weights(learned)

    def weights_of(self, learned: Learned) -> Arrays:
        """All that a policy is made of: the actor's weights and the normaliser."""
        return self.weights if learned is self.learned else self._policy_weights(learned)

    def make_opponent(self, rng: np.random.Generator) -> PolicyRunner:
        """A runner of the same acting graph, for agents that play with other weights."""
        return PolicyRunner(self.spec, self._runner.graph, self.schedule.layouts.memory_size, rng)

    def abandon_episodes(self, agents: Array | None = None) -> None:
        """Close open episodes after a restart of the game. Their rows are still learned from."""
        self._abandon(agents)

    def drop_episodes(self, agents: Array) -> None:
        """Forget these agents' open episodes, with all that is held of them."""
        self.schedule.store.drop(self._abandon(agents))

    def save_learned(self) -> dict[str, Any]:
        """What has been learned, without the experience or the moment of play."""
        clips = {key: clip.save() for key, clip in self._clips.items()}
        counts = {"step": self.step, "gradient_steps": self.gradient_steps}
        return counts | {"outliers": clips} | self.learned.save()

    def load_learned(self, saved: dict[str, Any]) -> None:
        self.step, self.gradient_steps = saved["step"], saved["gradient_steps"]
        self.adopt(self.learned.replaced_by(saved))
        for key in self._clips.keys() & saved.get("outliers", {}):  # version 1 has none
            self._clips[key].load(saved["outliers"][key])

    def save(self, experience: bool = True) -> dict[str, Any]:
        saved = self.save_learned() | (self.control.save() if self.control else {})
        return saved | {
            "episodes_ended": self.episodes_ended,
            "recent_rewards": np.array(self.recent_rewards, np.float64),
            "noise": self._runner.rng.bit_generator.state,
            "tick": self._tick,
            "stats": self.stats.save(),
            "episodes": self._runner.episodes.save(),
            "schedule": self.schedule.save(experience),
        }

    def load(self, saved: dict[str, Any]) -> None:
        self.load_learned(saved)
        if self.control:
            self.control.load(saved, self.learned)
        self.episodes_ended = saved["episodes_ended"]
        self.recent_rewards.extend(saved["recent_rewards"].tolist())
        if "episodes" in saved:
            self._runner.rng.bit_generator.state, self._tick = saved["noise"], saved["tick"]
            self.stats.load(saved["stats"])
            self._runner.episodes.load(saved["episodes"])
        else:  # a player's save, which leaves out the moment of play
            self._runner.episodes.begun = saved["episodes_begun"]
        self.schedule.load(saved["schedule"])

    @property
    def _storing(self) -> bool:
        """An on-policy algorithm cannot learn from what a snapshot plays."""
        by_snapshot = self.control is not None and self.control["playing"] > 0
        useless = by_snapshot and isinstance(self.schedule, OnPolicySchedule)
        return self._recording and self.stores_rows and not useless

    def _policy_weights(self, learned: Learned) -> Arrays:
        names = (name for name in self._runner.graph.inputs if name in learned.state)
        weights = {name: np.asarray(learned.state[name]) for name in names}
        return weights | normalizer_inputs(learned.normalizer)

    def _abandon(self, agents: Array | None) -> Array:
        if self.control:
            self.control.forget_reports(agents)
        return self._runner.episodes.abandon(agents)

    def _overrule(self, outputs: Arrays, rows: Array, actions: Actions) -> None:
        """Replace some rows' actions, for the game and the store, and mark them as replaced."""
        outputs["overruled"] |= rows
        for name, values in actions._asdict().items():
            if name in outputs:
                outputs[name][rows] = values

    def _observe_terminals(self, terminals: Terminals) -> None:
        endings = self._runner.episodes.end(terminals)
        if not endings.known.all():
            if self.control:
                self.control.forget_reports(terminals.agent[~endings.known])
            terminals = take(terminals, endings.known)
        self.ended = terminals, endings
        self.episodes_ended += len(terminals.agent)
        self.recent_rewards.extend((endings.total_reward + endings.group_reward).tolist())
        self.stats.add_all("reward", endings.total_reward, "histogram")
        self.stats.add_all("episode_length", endings.positions.step)
        if np.count_nonzero(endings.group):
            self.stats.add_all("group_reward", endings.group_reward, "histogram")
        unknown = np.zeros(len(terminals.agent), bool)
        for choices in self.spec.actions.branch_slices:
            unknown |= ~terminals.mask[:, choices].any(axis=1)
        mask = terminals.mask | unknown[:, None]
        inputs = self._runner.inputs(terminals.observations, mask, endings.positions)
        inputs["mask_unknown"] = unknown
        self._record(inputs, endings.positions, terminals, ~terminals.truncated, self._tick)
        if self.control:
            learned = self.control.end_episodes(
                terminals, endings, self.learned, self.step, self.learning, self.latest_metrics
            )
            if learned is not self.learned:
                self.adopt(learned)

    def _observe_decisions(self, decisions: Decisions) -> None:
        positions = self._runner.episodes.advance(decisions)
        inputs = self._runner.inputs(decisions.observations, decisions.mask, positions)
        self._waiting = positions, inputs
        self._record(
            inputs, positions, decisions, np.zeros(len(positions.slot), bool), self._tick + 1
        )

    def _record(
        self,
        inputs: Arrays,
        positions: Positions,
        batch: Decisions | Terminals,
        ended: Array,
        tick: int,
    ) -> None:
        if self._recording:
            reward = inputs["reward"] = batch.reward + batch.group_reward
            self._clip_outliers(inputs, positions)
            slot, episode, step, _ = positions
            rows = inputs | {"slot": slot, "episode": episode, "step": step, "terminated": ended}
            if "group" in self.schedule.layouts.stored:
                # What a group's members earn is summed, so a group reward must not become theirs.
                most = np.where(rows["reward"] == reward, np.inf, np.abs(rows["reward"]))
                rows["group"] = batch.group
                rows["own_reward"] = np.clip(batch.reward, -most, most)
                rows["tick"] = np.full(len(ended), tick)
            if self._storing:
                self.schedule.store.append(rows)
            self.step += int(np.count_nonzero(positions.step))

    def _clip_outliers(self, inputs: Arrays, positions: Positions) -> None:
        """Clip `inputs` in place, so that the policy acts on the same values that are stored."""
        for key, clip in self._clips.items():
            inputs[key] = clip(inputs[key], positions)
            if clip.worst > _GLITCH and not self._warned_of_glitch:
                self._warned_of_glitch, sensor = True, self.spec.sensors.get(key)
                what = f"a value in sensor {sensor.name!r}" if sensor else "a reward"
                _log.warning(
                    f"Behavior {self.behavior!r} got {what} far larger than any before, and "
                    "clipped it. Look for a glitch in the game's physics. If such values are "
                    "meant, scale them down or set clip_outliers: false."
                )
