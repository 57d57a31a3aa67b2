"""Reading and writing recordings."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import make_spec, mutations, python
from tiny_games import Game, Scripted

from playsmith import Action, PlaysmithError, Sensor
from playsmith.demos import BRAIN_OFFSET
from playsmith.demos.reading import _delimited, read_recording
from playsmith.demos.transitions import demonstrations, read_recordings
from playsmith.tools.inspect import describe
from playsmith.wire.messages import DemoRecord, OldestDemoRecord
from playsmith.wire.writing import varint


def test_every_real_recording_matches_its_figures(shared):
    expected = json.loads((shared / "corpus/demos/expected.json").read_text())
    assert len(expected) == 23
    for name, figures in expected.items():
        path = shared / "corpus/demos" / name
        if not figures["header"]["steps"]:
            with pytest.raises(PlaysmithError, match=f"{name} holds no whole steps"):
                read_recording(path)
            continue
        _, _, spec, columns, *_ = read_recording(path)
        seen = [columns[k] / np.float32(255 if s.pixels else 1) for k, s in spec.sensors.items()]
        found = {
            "records": len(columns["done"]),
            "done_flags": columns["done"].sum(),
            "last_record_done": bool(columns["done"][-1]),
            "reward_sum": columns["reward"].sum(dtype=float),
            "observation_sum": sum(each.sum(dtype=float) for each in seen),
            "action_sum": columns["continuous"].sum(dtype=float) + columns["discrete"].sum(),
        }
        assert found == pytest.approx(figures["direct"], rel=1e-8, abs=1e-9), name


def paired(*places):
    recordings = read_recordings(list(map(str, places)))
    rollout = demonstrations(recordings, "Test", recordings[0].spec)
    return rollout, np.flatnonzero(rollout.has_next)


def test_every_pair_from_unity_s_recorder_obeys_its_rule(shared):
    rollout, rows = paired(*[shared / "corpus/wire/heuristic.demo"] * 2)
    x = rollout.columns["obs_0"][rows, 0]
    assert len(rows) == 2 * 27
    assert (rollout.columns["continuous"][rows] == np.c_[x / 64, -x / 128].clip(-1, 1)).all()
    assert (rollout.columns["discrete"][rows] == np.c_[x % 3, 1 + x % 4]).all()
    assert rollout.columns["terminated"].sum() == 2 * 4  # and three time limits


def test_unity_s_converted_samples_are_not_shifted(shared):
    """In Basic, choice 1 steps left and choice 2 steps right."""
    rollout, rows = paired(shared / "corpus/demos/ExpertBasic.demo")
    place, inside = (
        rollout.columns["obs_0"].argmax(axis=1),
        rows[~rollout.columns["terminated"][rows + 1]],
    )
    moves = np.array([0, -1, 1])[rollout.columns["discrete"][inside, 0]]
    assert (len(rows), (place[inside + 1] - place[inside]).tolist()) == (72, moves.tolist())


class Counter(Scripted):
    """Its action and reward follow from what it sees."""

    def __init__(self, start=0, **options):
        sensors = {"count": 1, "eye": Sensor.image(2, 3, 4), "map": Sensor.grid(2, 3, 2)}
        super().__init__(
            observations=sensors, continuous_actions=1, discrete_branches=[3, 200], **options
        )
        self.count = start

    def observe(self):
        image = (np.arange(24).reshape(2, 3, 4) + self.count).astype(np.uint8)
        return {"count": [self.count], "eye": image, "map": image[..., :2]}

    def mask(self):
        return [[n != (self.count + 1) % 3 for n in range(3)], None]

    def heuristic(self, observation):
        return Action([self.count / 256], [self.count % 3, self.count])

    def act(self, action):
        self.add_reward(self.count)
        self.count += 1
        if self.count % 7 == 0:
            self.end_episode()


def counters():
    return Game(Counter(max_steps=5), Counter(100))


def record(steps=20, who="Scripted"):
    game = counters()
    with game.record(who if isinstance(who, str) else game.agents[who], "play.demo") as recorder:
        for _ in range(steps):
            game.step()
    return recorder.path


def test_a_game_records_itself_and_never_overwrites():
    assert [record().name, record(who=1).name] == ["play.demo", "play_0.demo"]
    rollout, rows = paired(".")
    columns, count = rollout.columns, rollout.columns["obs_0"][rows, 0].astype(int)
    assert sorted(count) == sorted([*range(19), *range(100, 119), *range(100, 119)])
    assert (columns["continuous"][rows, 0] == count / 256).all()
    assert (columns["discrete"][rows] == np.c_[count % 3, count]).all()
    assert (columns["reward"][rows + 1] == count).all()
    assert (columns["terminated"][rows + 1] == (count % 7 == 6)).all()
    assert (columns["action_masks"][rows, :3].argmin(axis=1) == (count + 1) % 3).all()
    assert (columns["obs_1"][rows, 3, 1, 0] == count + 15).all()
    assert (columns["obs_2"][rows] == columns["obs_1"][rows, :2]).all()


def test_record_then_inspect(cli):
    game = "--env", "python:test_demos:counters"
    assert "Wrote 3 episodes" in cli("record", *game, "--episodes", 3, "--out", "a.demo")[1]
    described = json.loads(cli("inspect", "a.demo", "--json")[1])
    expected = {"records": 15, "transitions": 12, "episodes": 3, "reward_sum": 531}
    assert described.items() >= (expected | {"continuous_size": 1}).items()
    assert "discrete_branches: [3, 200]" in cli("inspect", "a.demo")[1]


@pytest.mark.parametrize("command", ["record keyboard --out a.demo", "watch random"])
def test_with_no_window_only_watch_suggests_a_gif(cli, monkeypatch, command):
    monkeypatch.setattr("pygame.display.get_driver", lambda: "offscreen")
    status, _, err = cli(*command.split(), "--env", "game:ball")
    assert (status, "no screen" in err, "--gif" in err) == (2, True, "watch" in command)


def test_the_keyboard_plays_one_agent(cli, monkeypatch):
    import pygame

    class Held(dict):
        def __missing__(self, key):
            return key in (pygame.K_LEFT, pygame.K_1)

    monkeypatch.setattr(pygame.key, "get_pressed", Held)
    monkeypatch.setattr("playsmith.envs.base.Environment.frames_per_second", 0)
    assert (
        cli(
            "record",
            "keyboard",
            "--env",
            "game:food",
            "--episodes",
            1,
            "--seed",
            0,
            "--out",
            "me.demo",
        )[0]
        == 0
    )
    rollout, rows = paired("me.demo")
    assert rollout.columns["continuous"][rows].tolist() == [[-1, 0]] * 200
    assert rollout.columns["discrete"][rows].all()


def test_a_crash_keeps_the_episodes_that_had_ended(caplog):
    game = f"import sys; sys.path.append({str(Path(__file__).parent)!r}); from test_demos import *"
    game += "; g = counters(); g.record('Scripted', 'a.demo')"
    with python("-c", f"{game}; [g.step() for _ in range(9)]; import os; os._exit(1)"):
        pass
    Path("a.demo").write_bytes(Path("a.demo").read_bytes()[:-3])
    assert describe(Path("a.demo"))["records"] == 6 + 6 + 2
    assert "was not closed" in caplog.text


def test_a_file_that_is_cut_off_gives_its_whole_records(caplog):
    path = record()
    whole = describe(path)["records"]
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert f"{whole - describe(path)['records']} of its {whole} records are missing" in caplog.text


def rewritten(path, change):
    """A copy in which `change(number, record)` has edited each record, or given other bytes."""
    data = path.read_bytes()
    brain, *records = map(bytes, _delimited(memoryview(data)[BRAIN_OFFSET:]))
    messages = [brain]
    for number, record in enumerate(map(DemoRecord.FromString, records)):
        messages.append(change(number, record) or record.SerializeToString())
    copy = path.with_stem("changed")
    copy.write_bytes(data[:BRAIN_OFFSET] + b"".join(varint(len(m)) + m for m in messages))
    return copy


def transitions(path):
    """Each as what was seen, done and paid, and what was seen next."""
    rollout, rows = paired(path)
    seen, done, paid = (rollout.columns[name] for name in ("obs_0", "discrete", "reward"))
    return np.c_[seen[rows], done[rows], paid[rows + 1], seen[rows + 1]].tolist()


@pytest.mark.parametrize("choice", [3, -1, 2**31 - 1])
def test_a_choice_that_its_branch_lacks_costs_only_its_own_step(choice, caplog):
    def slip(number, record):
        if number == 3:  # which holds the action of the third step
            record.answer.discrete[0] = choice

    whole = transitions(path := record())
    assert transitions(rewritten(path, slip)) == whole[:2] + whole[3:]
    (warning,) = caplog.messages
    assert f"record 3: branch 0 has the choices 0 to 2, and the agent took {choice:g}." in warning


def test_a_recording_with_no_possible_choice_is_refused_after_the_cause(caplog):
    def slip(_, record):
        record.answer.discrete[1] = 200

    with pytest.raises(PlaysmithError, match="no usable action"):
        paired(rewritten(record(), slip))
    assert "branch 1 has the choices 0 to 199" in caplog.text


@pytest.mark.parametrize("at", [1, 7, 8, 9, 20])
def test_the_records_before_a_damaged_one_are_kept(at, caplog, monkeypatch):
    def tear(number, record):
        if number == at:
            del record.record.observations[0]

    monkeypatch.setattr("playsmith.demos.reading._CHUNK", 8)
    whole = read_recording(path := record()).columns
    kept = read_recording(rewritten(path, tear)).columns
    np.testing.assert_equal(kept, {name: column[:at] for name, column in whole.items()})
    assert f"from record {at} on: an agent does not have the 3 sensors" in caplog.text


def test_bare_records_that_keep_every_sensor_in_one_list(caplog):
    """The form between releases 0.11 and 0.12: no pairs yet, but today's observations."""

    def to_bare(_, pair):
        record, values = pair.record, np.float32(pair.answer.discrete).tobytes()
        return OldestDemoRecord(
            values=values, reward=record.reward, done=record.done, observations=record.observations
        ).SerializeToString()

    def see(agent):
        return {"count": [agent.episode_steps], "eye": np.full((2, 4, 3), 7, np.uint8)}

    game = Game(Scripted(see, observations={"count": 1, "eye": Sensor.image(2, 4, 3)}, max_steps=4))
    game.agents[0].heuristic = lambda seen: Action(discrete=[int(seen["count"][0]) % 2])
    with game.record("Scripted", "new.demo") as recorder:
        for _ in range(9):
            game.step()
    old = rewritten(recorder.path, to_bare)
    assert transitions(old) == transitions(recorder.path)
    assert read_recording(old).columns["obs_1"].tolist() == np.full((10, 3, 2, 4), 7).tolist()
    assert not caplog.text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda _: b"version https://git-lfs.example/spec/v1\noid sha256:0\n", "git lfs pull"),
        (lambda _: b"", "not a recording"),
        (lambda _: b"behaviors:\n  Ball:\n    max_steps: 5\n" * 9, "not a recording"),
        (lambda data: data[:33] + b"\xff\xff\xff\xff\x0f" + data[34:], "not a recording"),
    ],
)
def test_a_wrong_file_is_named(change, message):
    path = record()
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(PlaysmithError, match=rf"play\.demo .*{message}"):
        read_recording(path)


def test_recordings_that_are_missing_or_do_not_fit():
    with pytest.raises(PlaysmithError, match=r"holds no \.demo files"):
        read_recordings(".")
    recordings = read_recordings(f".\\{record()}")
    with pytest.raises(PlaysmithError, match=r"Did you mean play\.demo"):
        read_recordings("plays.demo")
    with pytest.raises(PlaysmithError, match=r"(?s)made for .*\[3, 200\].*game has .*\[3, 2\]"):
        demonstrations(recordings, "Test", make_spec())


def test_mutated_files_raise_only_our_error():
    path, refused = record(3), 0
    for data in mutations(path.read_bytes(), 2000):
        path.write_bytes(data)
        try:
            describe(path)
            paired(path)
        except PlaysmithError:
            refused += 1
    assert 500 < refused < 1900


def test_a_recording_that_cannot_be_written_names_the_fix_for_its_cause():
    Path("taken").touch()
    with pytest.raises(PlaysmithError, match="A file stands where a folder is needed"):
        Game(Scripted()).record("Scripted", "taken/play.demo")
