"""Keeps the last good weights, and returns to them when play has truly declined.

Scores alone cannot tell a worse character from a better player. So from time to time, and when
its scores fall, the learner's weights are copied as a candidate for a trial: the candidate and the
good weights take turns to play greedily, and Welch's t-test compares their rewards.

A character that holds back for a fair fight is strong enough. It plays a fixed copy of its weights,
since the dial cannot follow a strength that changes with every update.
"""

from typing import Any, NamedTuple, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array

LEARNER, GOOD, CANDIDATE = 0.0, 1.0, 2.0
"""The numbers of the snapshots."""
SNAPSHOTS = 2
FIRST_REST = 5000.0  # decisions before the first trial that no fall has caused
LEAST_REST, MOST_REST = 3.0, 16.0  # later, in multiples of the latest trial's length
LEAST_WATCHED = 15  # episodes before any trial
LEAST_TURNS, MOST_TURNS = 4, 12  # episodes of each side in a trial
RECENT_EPISODES, USUAL_EPISODES = 8, 30
CLEAR = 3.0  # standard errors
GREEDY_LENGTHS = 10.0
_LARGEST_REWARD = 1e15  # whose square float32 still holds

Number: TypeAlias = Any  # a scalar array, or a float as a first value
Tree = TypeVar("Tree")


class Tally(NamedTuple):
    """Some rewards' count, mean and summed squared distance from it (Welford 1962)."""

    episodes: Number = 0.0
    mean: Number = 0.0
    squares: Number = 0.0

    def including(self, reward: Array) -> "Tally":
        mean = self.mean + (reward - self.mean) / (self.episodes + 1)
        return Tally(self.episodes + 1, mean, self.squares + (reward - self.mean) * (reward - mean))

    @property
    def variance_of_mean(self) -> Array:
        variance: Array = self.squares / jnp.maximum(self.episodes * (self.episodes - 1), 1.0)
        return variance


class Form(NamedTuple):
    """How the learner has been playing: running means of its episodes."""

    episodes: Number = 0.0
    recent: Number = 0.0
    usual: Number = 0.0
    best: Number = 0.0  # the highest `usual` that the good weights can be expected to match
    variance: Number = 0.0  # from successive differences, which a trend hardly raises
    latest: Number = 0.0

    def including(self, reward: Array) -> "Form":
        count = self.episodes + 1
        recent = _follow(self.recent, reward, count, RECENT_EPISODES)
        usual = _follow(self.usual, reward, count, USUAL_EPISODES)
        jump = jnp.where(count > 1, reward - self.latest, 0.0)
        variance = _follow(self.variance, jump * jump / 2, count, USUAL_EPISODES)
        best = jnp.where(count > LEAST_WATCHED, jnp.maximum(self.best, usual), usual)
        return Form(count, recent, usual, best, variance, reward)

    @property
    def error(self) -> Array:
        """The standard error of `recent`."""
        return jnp.sqrt(self.variance / (2 * RECENT_EPISODES - 1))

    @property
    def has_fallen(self) -> Array:
        fallen: Array = self.recent < self.best - CLEAR * self.error
        return fallen


class Trial(NamedTuple):
    """The trial that is going on, or else the latest."""

    running: Number = 0.0
    after_fall: Number = 0.0
    steps: Number = 0.0
    good: Tally = Tally()
    candidate: Tally = Tally()


class Watch(NamedTuple):
    """The control values that keep the good weights, with those that a bundle starts from."""

    playing: Number = LEARNER
    frozen: Number = LEARNER
    proven: Number = 1.0  # 0 for fresh weights, until the learner clearly beats its first play
    first_form: Number = 0.0
    restores: Number = 0.0
    promotions: Number = 0.0
    good_score: Number = 0.0  # in the latest trial that ended
    form_then: Number = 0.0  # the learner's usual reward as that trial ended
    trials: Number = 0.0
    rest: Number = LEAST_REST  # between trials, in multiples of one's length
    rested_steps: Number = 0.0
    rested_episodes: Number = 0.0
    turn_episodes: Number = 0.0  # that have ended since `playing` changed
    usual_length: Number = 0.0
    form: Form = Form()
    trial: Trial = Trial()


class Episode(NamedTuple):
    """An episode that has just ended."""

    reward: Array
    length: Array
    overlap: Array  # how many others ended while it was played
    crowd: Array  # a running mean of that
    learning: Array  # bool
    eased: Array  # bool
    settled: Array  # bool: whether the dial rests on enough results to be believed


class Copy(NamedTuple):
    """Which snapshot the host is to copy over which."""

    source: Number = LEARNER
    destination: Number = LEARNER


def watch_episode(watch: Watch, episode: Episode) -> tuple[Watch, Copy]:
    """The control values after an episode, and the copy that it calls for."""
    reward = jax.lax.clamp(-_LARGEST_REWARD, episode.reward, _LARGEST_REWARD)
    episode = episode._replace(reward=reward)
    # With several agents, an episode may have begun under other weights.
    counts = episode.overlap <= watch.turn_episodes
    new, copy = _choose(
        watch.trial.running > 0, _in_trial(watch, episode, counts), _at_rest(watch, episode, counts)
    )
    # Until a trial has scored the good weights, nothing speaks for them.
    ahead = (new.trials == 0) | episode.eased | _is_ahead(new)
    frozen = jnp.where(ahead, jnp.where(new.playing == LEARNER, LEARNER, CANDIDATE), GOOD)
    paused = watch._replace(playing=watch.frozen), Copy()
    new, copy = _choose(episode.learning, (new._replace(frozen=frozen), copy), paused)
    turn_episodes = jnp.where(new.playing == watch.playing, watch.turn_episodes + 1, 0.0)
    return new._replace(turn_episodes=turn_episodes), copy


def plays_greedily(watch: Watch, decisions: Array) -> Array:
    """Whether to, so many decisions into an episode. A greedy policy may never end one."""
    greedy: Array = (watch.playing != LEARNER) & (decisions < GREEDY_LENGTHS * watch.usual_length)
    return greedy


def _at_rest(watch: Watch, episode: Episode, counts: Array) -> tuple[Watch, Copy]:
    """Follow the learner's form, and begin a trial if one is due, or hold a copy if eased."""
    held = watch.playing == CANDIDATE
    counts &= watch.playing == LEARNER
    form, trial = watch.form.including(episode.reward), watch.trial
    counted = watch._replace(
        form=form,
        usual_length=_follow(watch.usual_length, episode.length, form.episodes, USUAL_EPISODES),
        rested_steps=watch.rested_steps + episode.length,
        rested_episodes=watch.rested_episodes + 1,
    )
    watch = _prove(_choose(counts, counted, watch))
    tried, fallen = watch.trials > 0, watch.form.has_fallen
    rising = watch.form.usual > watch.form_then + CLEAR / 2 * watch.form.error
    rest = jnp.where(_is_ahead(watch) | rising, LEAST_REST, watch.rest)
    routine = watch.rested_steps >= jnp.where(tried, rest * trial.steps, FIRST_REST)
    length = trial.good.episodes + trial.candidate.episodes
    urgent = fallen & (watch.rested_episodes >= length)
    due = (routine | urgent) & (watch.form.episodes >= LEAST_WATCHED) & ~episode.eased
    due &= watch.proven > 0
    holds = episode.eased & (held | episode.settled)
    playing = jnp.where(due | holds, CANDIDATE, LEARNER)
    trial = _choose(due, Trial(1.0, fallen.astype(jnp.float32)), trial)
    copy = _choose(due | (holds & ~held), Copy(LEARNER, CANDIDATE), Copy())
    return watch._replace(playing=playing, trial=trial), copy


def _prove(watch: Watch) -> Watch:
    """Random weights are not worth going back to, though learning often begins with a dip."""
    form = watch.form
    first = jnp.where(form.episodes <= LEAST_WATCHED, form.usual, watch.first_form)
    proven = jnp.where(form.usual > first + CLEAR * form.error, 1.0, watch.proven)
    return watch._replace(first_form=first, proven=proven)


def _in_trial(watch: Watch, episode: Episode, counts: Array) -> tuple[Watch, Copy]:
    """Score one side, let the other play, and end the trial once it has an answer."""
    trial, goods_turn = watch.trial, watch.playing == GOOD
    good = _choose(counts & goods_turn, trial.good.including(episode.reward), trial.good)
    candidate = trial.candidate.including(episode.reward)
    candidate = _choose(counts & (watch.playing == CANDIDATE), candidate, trial.candidate)
    trial = trial._replace(steps=trial.steps + episode.length, good=good, candidate=candidate)
    turn_ends = watch.turn_episodes >= 2 * episode.crowd
    other = jnp.where(goods_turn, CANDIDATE, GOOD)
    watch = watch._replace(trial=trial, playing=jnp.where(turn_ends, other, watch.playing))

    gain = candidate.mean - good.mean
    error = jnp.sqrt(candidate.variance_of_mean + good.variance_of_mean)
    turns = jnp.minimum(good.episodes, candidate.episodes)
    # A candidate may lose a trial while the learner still improves, and is then left alone.
    at_stake = (trial.after_fall > 0) | (watch.promotions == 0)
    # Few turns say little about the error itself, as in Student's distribution.
    declined = at_stake & (gain < -(CLEAR + CLEAR / jnp.maximum(turns - 1, 1.0)) * error)
    unsure = at_stake & (gain < -error) & ~declined & (turns < MOST_TURNS)
    ends = turn_ends & goods_turn & (turns >= LEAST_TURNS) & ~unsure
    return _choose(ends, _conclude(watch, gain > 0, gain > error, declined), (watch, Copy()))


def _conclude(
    watch: Watch, promoted: Array, improved: Array, restored: Array
) -> tuple[Watch, Copy]:
    form, trial = watch.form, watch.trial
    score = jnp.where(promoted, trial.candidate.mean, trial.good.mean)
    # If the good weights cannot match the learner's best form either, the game has got harder.
    best = jnp.where(promoted, form.usual, jnp.minimum(form.best, score))
    best = jnp.where(restored & (watch.promotions == 0), score, best)
    form = _choose(restored, form._replace(recent=best, usual=best), form)
    concluded = watch._replace(
        playing=LEARNER,
        restores=watch.restores + restored.astype(jnp.float32),
        promotions=watch.promotions + promoted.astype(jnp.float32),
        good_score=score,
        form_then=form.usual,
        trials=watch.trials + 1,
        rest=jnp.where(improved, LEAST_REST, jnp.minimum(2 * watch.rest, MOST_REST)),
        rested_steps=0.0,
        rested_episodes=0.0,
        form=form._replace(best=best),
        trial=trial._replace(running=0.0),
    )
    copy = _choose(restored, Copy(GOOD, LEARNER), Copy())
    return concluded, _choose(promoted, Copy(CANDIDATE, GOOD), copy)


def _is_ahead(watch: Watch) -> Array:
    """Whether the learner, though it explores, scores more than the good weights did."""
    error = jnp.sqrt(watch.form.error**2 + watch.form.variance / LEAST_TURNS)
    ahead: Array = watch.form.recent > watch.good_score + error
    return ahead


def _follow(mean: Number, value: Array, count: Array, span: int) -> Array:
    """A plain mean of the first `span` values, and an exponential one from there on."""
    followed: Array = mean + (value - mean) / jnp.minimum(count, span)
    return followed


def _choose(test: Array, if_true: Tree, if_false: Tree) -> Tree:
    def pick(one: Number, other: Number) -> Number:
        return one if one is other else jnp.where(test, one, other)

    chosen: Tree = jax.tree.map(pick, if_true, if_false)
    return chosen
