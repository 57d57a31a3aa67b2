"""Rules that name what held a behavior back, from its curves and the settings behind them.

A rule applies to every algorithm that has the setting which it blames.
"""

from collections.abc import Iterator

from playsmith.results.diagnosis.evidence import Cause, Evidence, is_unstable, number
from playsmith.results.sensor_ranges import says_constant, size_reached

# Adam moves a weight by about the learning rate at most, so rate x updates bounds how far it got.
_NO_TRAVEL, _SHORT_TRAVEL = 0.01, 0.3
_LOW_RATE, _HIGH_RATE = 3e-5, 0.01
_HUGE_OBSERVATION, _HUGE_REWARD = 100.0, 1000.0
_AT_LIMITS = 0.8


def no_updates(e: Evidence) -> Iterator[Cause]:
    hyper, steps = e.hyper, e.settings.max_steps
    if not e.never_updated:
        return
    if e.on_policy:
        waits = {"buffer_size": hyper.buffer_size}
    else:
        first = "buffer_init_steps" if hyper.warm_up == hyper.buffer_init_steps else "batch_size"
        waits = {first: hyper.warm_up}
        waits |= {key: getattr(hyper, key) for key in ("steps_per_update", "update_interval")}
    key = max(waits, key=waits.__getitem__)
    if e.facts.steps >= steps or sum(waits.values()) >= steps:
        evidence = (
            f"The network was never updated: the first update waits for {number(waits[key])} "
            f"steps, and max_steps, which could be raised instead, is {steps:,}."
        )
        yield e.blame(key, "lower", evidence)


def no_reward(e: Evidence) -> Iterator[Cause]:
    signals, rewards = e.settings.reward_signals, set(e.facts.rewards.values())
    if not e.failed or signals.gail or e.settings.behavioral_cloning:
        return
    if not (signals.extrinsic and signals.extrinsic.strength > 0):
        yield Cause(
            "reward_signals.extrinsic.strength",
            "set",
            "The game's own reward is not among what it is trained to earn. "
            "Set reward_signals.extrinsic.strength to 1.",
        )
    if e.facts.curves and not rewards:
        yield Cause(
            "episodes",
            "check",
            "No episode ended, so there is no reward to judge it by. End the episode when the "
            "agent wins or loses, or give it a step limit.",
        )
    samples = [x for each in e.facts.reward_samples for x in each.values()]
    if len(rewards) == 1 and all(x.variance <= 1e-9 * e.episode_reward**2 for x in samples):
        yield Cause(
            "rewards",
            "check",
            f"The reward never varied: every episode earned {number(*rewards)}, so there was "
            "nothing to learn from. Check that the game gives its rewards. Reward steps that the "
            "agent can reach by chance, or add a curriculum, curiosity or recordings.",
        )


def huge_inputs(e: Evidence) -> Iterator[Cause]:
    for warning in e.sensor_warnings:
        if e.weak and size_reached(warning) > _HUGE_OBSERVATION:
            text = f"Observations this large swamp the network. {warning}"
            yield Cause("network_settings.normalize", "set", text)
    if e.failed and e.step_reward > _HUGE_REWARD:
        yield Cause(
            "rewards",
            "lower",
            f"One step's reward reached {number(e.step_reward)}, which is more than the network "
            "can learn to predict. Scale the game's rewards to about -1..1.",
        )


def small_updates(e: Evidence) -> Iterator[Cause]:
    rate, kl = e.hyper.learning_rate, e.values("kl")
    if rate < _LOW_RATE and rate * e.updates < (_SHORT_TRAVEL if e.weak else _NO_TRAVEL):
        seen = f", and each changed the policy by a KL of {e.median('kl'):.1g}" if kl else ""
        evidence = f"The updates are too small to move the network{seen}."
        yield e.blame("learning_rate", "raise", evidence, e.defaults.learning_rate)
    if e.weak and e.has("steps_per_update") and e.hyper.steps_per_update > 32 and e.updates < 2000:
        evidence = f"The network gets only {number(e.updates)} updates in the whole run."
        yield e.blame("steps_per_update", "lower", evidence, e.defaults.steps_per_update)


def narrow_clip(e: Evidence) -> Iterator[Cause]:
    clipped = e.median("clip_fraction")
    if e.has("epsilon") and e.hyper.epsilon <= 0.02 and (clipped > 0.5 or e.weak):
        seen = f": {clipped:.0%} of what it tried to learn was clipped away" if clipped else ""
        evidence = f"An update is allowed to change the policy by almost nothing{seen}."
        yield e.blame("epsilon", "raise", evidence, 0.2)


def large_updates(e: Evidence) -> Iterator[Cause]:
    hyper, rate, usual = e.hyper, e.hyper.learning_rate, e.defaults.learning_rate
    if e.on_policy and e.weak and is_unstable(e.facts):
        evidence = (
            "Its updates were too large: the KL divergence, which is how far one update moves the "
            f"policy, reached {number(max(e.values('kl')))}, where 0.01 is usual."
        )
        if rate < _HIGH_RATE and e.has("epsilon") and hyper.epsilon > 0.5:
            yield e.blame("epsilon", "lower", evidence, 0.2)
        if rate < _HIGH_RATE and e.has("num_epoch") and hyper.num_epoch > 15:
            yield e.blame("num_epoch", "lower", evidence, 3)
        if rate < _HIGH_RATE and hyper.batch_size < 16:
            yield e.blame("batch_size", "raise", evidence, 128)
        yield e.blame("learning_rate", "lower", evidence, min(usual, rate / 3))
    if e.weak and rate > _HIGH_RATE:
        evidence = "Each update is large enough to undo what the earlier ones learned."
        yield e.blame("learning_rate", "lower", evidence, usual)


def too_random(e: Evidence) -> Iterator[Cause]:
    hyper, entropy = e.hyper, e.values("entropy")
    stayed_high = entropy and entropy[0] - entropy[-1] < 0.2 * abs(entropy[0])
    if e.has("beta") and e.weak and hyper.beta >= 0.1 and stayed_high:
        evidence = (
            "It is paid more for acting at random than for playing well: its entropy, or "
            f"randomness, began at {number(entropy[0])} and ended at {number(entropy[-1])}."
        )
        yield e.blame("beta", "lower", evidence, 0.005)
    if e.has("init_entcoef") and e.step_reward:
        bonus = max(e.median(f"{part}_temperature") for part in ("continuous", "discrete"))
        if e.step_reward * (1 if e.weak else 100) < bonus <= hyper.init_entcoef:
            evidence = (
                "It is paid more for acting at random than for playing well: the entropy "
                f"coefficient was typically {number(bonus)}, and a step's reward at most "
                f"{number(e.step_reward)}."
            )
            yield e.blame("init_entcoef", "lower", evidence, float(f"{e.step_reward / 10:.1g}"))
    chance = (e.values("exploration") or [0.0])[-1]
    if e.has("exploration_schedule") and e.facts.steps >= e.settings.max_steps and chance > 0.3:
        evidence = f"At the end it still made {chance:.0%} of its choices at random."
        if hyper.exploration_schedule == "constant":
            key = "hyperparameters.exploration_schedule"
            yield Cause(key, "set", f"{evidence} Set {key} to linear.")
        elif hyper.exploration_final_eps > 0.3:
            yield e.blame("exploration_final_eps", "lower", evidence, 0.05)
        elif hyper.exploration_steps:
            yield e.blame("exploration_steps", "lower", evidence, e.settings.max_steps // 10)


def slow_target_or_small_buffer(e: Evidence) -> Iterator[Cause]:
    hyper = e.hyper
    if e.has("tau") and hyper.tau < 1e-3 and hyper.tau * e.updates < (5 if e.weak else 1):
        evidence = (
            f"The target network, which passes later rewards back to earlier steps, needs "
            f"{number(1 / hyper.tau)} updates to catch up once, and the run has "
            f"{number(e.updates)}."
        )
        yield e.blame("tau", "raise", evidence, e.defaults.tau)
    least = min(hyper.batch_size * (8 if e.weak else 2), e.facts.steps / 10)
    if e.settings.algorithm.experience == "replay" and hyper.buffer_size < least:
        evidence = (
            f"It remembers only its last {hyper.buffer_size:,} steps, so each update repeats the "
            "same few and overwrites what it knew."
        )
        yield e.blame("buffer_size", "raise", evidence, e.defaults.buffer_size)


def unsuitable_reward_signals(e: Evidence) -> Iterator[Cause]:
    signals, length = e.settings.reward_signals, e.median("episode_length")
    if not (e.weak and signals.extrinsic):
        return
    gamma = signals.extrinsic.gamma
    if gamma < 0.8 and length * (1 - gamma) > 3:
        evidence = (
            f"It weighs only the next {1 / (1 - gamma):.1f} steps' rewards, and an episode lasts "
            f"{number(length)} steps."
        )
        yield e.blame("reward_signals.extrinsic.gamma", "raise", evidence, 0.99)
    for name in "curiosity", "rnd":
        paid = (e.values(f"{name}_reward") or [0.0])[-1]
        if e.failed and getattr(signals, name) and paid > 10 * e.episode_reward > 0:
            evidence = (
                f"An episode earns {number(paid)} from {name}, which drowns the game's own reward "
                f"of at most {number(e.episode_reward)}."
            )
            yield e.blame(f"reward_signals.{name}.strength", "lower", evidence)


def diverging_values(e: Evidence) -> Iterator[Cause]:
    signal = e.settings.reward_signals.extrinsic
    if not (e.failed and signal and e.step_reward):
        return
    largest = max(map(abs, e.values("extrinsic_value") + e.values("extrinsic_q")), default=0)
    horizon = 1 / max(1 - signal.gamma, 1e-3)
    possible = signal.strength * max(e.step_reward * horizon, e.episode_reward)
    if largest > 10 * max(1, possible):
        evidence = (
            f"Its estimate of the reward to come ran away to {number(largest)}, when the game "
            f"could pay about {number(possible)}."
        )
        if signal.gamma > 0.999:
            yield e.blame("reward_signals.extrinsic.gamma", "lower", evidence, 0.99)
        yield e.blame("learning_rate", "lower", evidence)


def small_network_or_constant_sensor(e: Evidence) -> Iterator[Cause]:
    if e.failed and e.settings.network_settings.hidden_units < 8:
        evidence = "The network may be too small to hold a good policy."
        yield e.blame("network_settings.hidden_units", "raise", evidence, 128)
    for warning in e.sensor_warnings:
        if e.failed and says_constant(warning):
            yield Cause("observations", "check", f"It may not see what it needs to. {warning}")


def too_little_exploring(e: Evidence) -> Iterator[Cause]:
    hyper, entropy = e.hyper, e.facts.curve("entropy")
    if not e.failed:
        return
    if e.settings.network_settings.deterministic:
        key = "network_settings.deterministic"
        yield Cause(key, "set", f"It never tried anything but its best guess. Set {key} to false.")
    if e.has("exploration_initial_eps") and max(e.values("exploration"), default=1) < 0.02:
        evidence = "It hardly ever tried anything but its best guess."
        yield e.blame("exploration_initial_eps", "raise", evidence, 1)
    actions = e.facts.observed.get("actions")
    if e.has("beta") and entropy and actions:
        first = next(iter(entropy.values()))
        low = first - 3 if actions["continuous"] else 0.05 * first  # either way, a twentieth
        if step := next((step for step, value in entropy.items() if value < low), None):
            evidence = f"Entropy collapsed by step {step:,}: it stopped trying other actions."
            yield e.blame("beta", "raise", evidence, max(0.01, 3 * hyper.beta))


def short_run(e: Evidence) -> Iterator[Cause]:
    hyper, steps = e.hyper, e.settings.max_steps
    if not e.failed or e.facts.steps < steps:
        return
    if e.on_policy and (rounds := steps // hyper.buffer_size) < 10:
        evidence = f"It had only {rounds} of the dozens of updates that learning takes."
        if hyper.buffer_size > 2 * e.defaults.buffer_size:
            yield e.blame("buffer_size", "lower", evidence, e.defaults.buffer_size)
        yield e.blame("max_steps", "raise", evidence, 50 * hyper.buffer_size)
    if hyper.learning_rate * e.updates < _SHORT_TRAVEL:
        evidence = f"Its {number(e.updates)} gradient steps were too few to move the network far."
        yield e.blame("max_steps", "raise", evidence, 10 * steps)


def actions_at_limits(e: Evidence) -> Iterator[Cause]:
    """This rule comes last, since a policy that has diverged also sits at its limits."""
    shares = enumerate(e.facts.observed.get("at_limits", ()))
    if e.failed and (stuck := [str(index) for index, share in shares if share > _AT_LIMITS]):
        yield Cause(
            "actions",
            "check",
            f"Continuous action {', '.join(stuck)} sits at its limits. Let the action do more, or "
            "make it a discrete choice.",
        )


# A fault comes before those that it can bring about.
RULES = (
    no_updates,
    huge_inputs,
    small_updates,
    narrow_clip,
    large_updates,
    no_reward,
    too_random,
    slow_target_or_small_buffer,
    unsuitable_reward_signals,
    diverging_values,
    short_run,
    small_network_or_constant_sensor,
    too_little_exploring,
    actions_at_limits,
)
