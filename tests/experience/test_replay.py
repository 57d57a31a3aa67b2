"""The replay buffer against a naive record of each episode, and the classic slips."""

from collections import Counter

import numpy as np
import pytest
from helpers import make_settings, make_spec, make_steps
from tiny_games import dqn_config

from playsmith.trainers.trainer import Trainer

SPEC = make_spec((2,), 0, (5, 3))


class Echo:
    """An actor whose action and memory can be told from the observation."""

    inputs = ("obs_0",)

    def __call__(self, arrays):
        seen = arrays["obs_0"]
        memory = np.broadcast_to(seen[:, 1:] + 1, arrays["memory"].shape)
        return {"discrete": seen.astype(np.int32) % np.int32([5, 3]), "next_memory": memory}


def make_trainer(**options):
    settings = make_settings(dqn_config(**options))
    rng = np.random.default_rng(0)
    return Trainer("Test", SPEC, settings, actor=Echo(), learner=None, state={}, rng=rng)


def mask_for(episode, step):
    return [(episode + step + choice) % 3 > 0 for choice in range(8)]


def play_at_random(trainer, seed, steps):
    """Agents observe (episode, step). Returns each episode's rewards, and how it ended."""
    rng, playing, episodes = np.random.default_rng(seed), {}, []
    seen = np.zeros(2)  # one array for every observation, as a careless game would have it
    for _ in range(steps):
        decisions, terminals = [], []
        for agent in rng.permutation(6)[: rng.integers(7)].tolist():
            if agent in playing and rng.random() < 0.02:
                trainer.drop_episodes(np.array([agent]))
                episodes[playing.pop(agent)]["end"] = "dropped"
            if agent in playing:
                episode = episodes[playing[agent]]
                episode["rewards"].append(float(rng.integers(-9, 9)))
                if rng.random() < 0.15:
                    episode["end"] = str(rng.choice(["terminated", "truncated"]))
                    last = [playing.pop(agent), len(episode["rewards"])]
                    cut = episode["end"] == "truncated"
                    terminals.append((agent, [last], episode["rewards"][-1], cut))
                    if rng.random() < 0.5:
                        continue
            if agent not in playing:
                playing[agent] = len(episodes)
                episodes.append({"rewards": [], "end": None})
            rewards = episodes[playing[agent]]["rewards"]
            seen[:] = playing[agent], len(rewards)
            reward = rewards[-1] if rewards else 99.0  # which no action earned
            decisions.append((agent, [seen.copy()], reward, mask_for(*seen)))
        batch = make_steps(SPEC, decisions, terminals)
        trainer.observe(batch)
        trainer.act()
        for column in (*batch.decisions.observations, batch.decisions.reward):
            column[:] = -777  # the buffer must own its copies
    return episodes


def check_rows(batch, episodes, n_step):
    for row in np.flatnonzero(batch["valid"]):
        number, step = batch["obs_0"][row].astype(int)
        episode = episodes[number]
        rewards = episode["rewards"][step : step + n_step]
        ended = step + len(rewards) == len(episode["rewards"]) and episode["end"]
        assert rewards
        assert episode["end"] != "dropped"
        assert batch["discrete"][row].tolist() == [number % 5, step % 3]
        assert batch["reward"][row] == pytest.approx(
            sum(reward * 0.9**k for k, reward in enumerate(rewards)), abs=1e-5
        )
        assert batch["discount"][row] == pytest.approx(
            (ended != "terminated") * 0.9 ** len(rewards)
        )
        if "ahead" in batch:
            later = batch["obs_0"][row + 1 + batch["ahead"][row].argmax()]
        else:
            later = batch["next_obs_0"][row]
        assert later.tolist() == [number, step + len(rewards)]
        # A last row comes with no mask, and keeps the one before it.
        assert batch["next_action_masks"][row].tolist() == mask_for(number, later[1] - bool(ended))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("capacity", "n_step"), [(5000, 1), (5000, 4), (37, 3)])
def test_every_sampled_transition_is_one_that_happened(seed, capacity, n_step):
    trainer = make_trainer(buffer_size=capacity, n_step=n_step)
    episodes = play_at_random(trainer, seed, 200)
    batches = trainer.schedule.minibatches(8)
    for index in range(8):
        check_rows({name: column[index] for name, column in batches.items()}, episodes, n_step)
    if capacity == 5000:
        kept = sum(len(each["rewards"]) for each in episodes if each["end"] != "dropped")
        assert trainer.schedule.store.transitions == kept


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("capacity", [5000, 61])
def test_a_replayed_sequence_is_unbroken_and_starts_from_its_stored_memory(seed, capacity):
    memory = {"memory": {"memory_size": 2, "sequence_length": 4}}
    trainer = make_trainer(buffer_size=capacity, n_step=2, burn_in=3, network=memory)
    episodes = play_at_random(trainer, seed, 200)
    batch = {name: column[0] for name, column in trainer.schedule.minibatches(1).items()}
    check_rows(batch, episodes, 2)
    windows = (batch[name].reshape(16, 9, -1) for name in ("obs_0", "memory", "valid"))
    for seen, memory, valid in zip(*windows, strict=True):
        first, count = valid.argmax(), int(valid.sum())
        assert (seen[:, 0] == seen[0, 0]).all()
        assert (np.diff(seen[: first + count + 1, 1]) == 1).all()
        assert memory[0, 0] == seen[0, 1]
        assert count == min(4, len(episodes[int(seen[0, 0])]["rewards"]) - seen[first, 1])
        if capacity == 5000:
            assert first == min(3, seen[first, 1])


def one_long_episode(trainer, steps, start=0):
    for step in range(start, start + steps):
        trainer.observe(make_steps(SPEC, [(0, [[0, step]], 1.0, None)]))
        trainer.act()


def test_the_ring_fills_keeps_the_newest_and_samples_evenly():
    trainer = make_trainer(buffer_size=16, n_step=1)
    one_long_episode(trainer, 100)
    counts = Counter(trainer.schedule.minibatches(100)["obs_0"][..., 1].ravel().tolist())
    assert sorted(counts) == list(range(84, 99))
    assert all(abs(count - 6400 / 15) < 80 for count in counts.values())


def test_no_transition_jumps_over_steps_that_were_not_stored():
    trainer = make_trainer(n_step=1)
    for start in 0, 5, 10:
        trainer.stores_rows = start != 5
        one_long_episode(trainer, 5, start)
    batch = trainer.schedule.minibatches(10)
    assert (batch["next_obs_0"] - batch["obs_0"] == [0, 1]).all()
    assert trainer.schedule.store.transitions == 8


def test_each_observation_is_stored_once():
    columns = make_trainer().schedule.store.columns
    assert [name for name in columns if "obs" in name] == ["obs_0"]


@pytest.mark.parametrize("capacity", [8, 16, 64])
@pytest.mark.parametrize("played", [5, 16, 41])
def test_a_saved_buffer_loads_into_any_capacity_and_goes_on(capacity, played):
    first, second = (make_trainer(buffer_size=size, n_step=1) for size in (16, capacity))
    one_long_episode(first, played)
    second.load(first.save())
    assert second.schedule.store.transitions == min(played, 16, capacity) - 1
    one_long_episode(second, 2, start=played)
    batch = second.schedule.minibatches(10)
    oldest = max(0, played - 16, played + 2 - capacity)
    assert set(batch["obs_0"][..., 1].ravel()) == set(range(oldest, played + 1))
    assert (batch["next_obs_0"][..., 1] == batch["obs_0"][..., 1] + 1).all()


def test_more_agents_than_the_buffer_holds_still_give_transitions(caplog):
    trainer = make_trainer(buffer_size=16, n_step=1)
    for step in range(5):
        trainer.observe(make_steps(SPEC, [(i, [[i, step]], 1.0, None) for i in range(40)]))
        trainer.act()
    batch = trainer.schedule.minibatches(1)
    assert (batch["next_obs_0"] - batch["obs_0"] == [0, 1]).all()
    assert caplog.text.count("Raise it") == 1


def test_a_crowd_that_decides_in_shifts_is_warned_of_too(caplog):
    trainer = make_trainer(buffer_size=16, n_step=1)
    for shift in range(4):
        assert caplog.text.count("Raise it") == (shift > 1)
        trainer.observe(make_steps(SPEC, [(8 * shift + i, [[i, 0]], 1.0, None) for i in range(8)]))
        trainer.act()
