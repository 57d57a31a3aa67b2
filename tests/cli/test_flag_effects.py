"""Every flag takes effect, or says why it cannot."""

import json
from pathlib import Path

import pytest
from helpers import RUN, files_in, train
from tiny_games import tiny_config

from playsmith.config import load_config
from playsmith.config.yaml_file import dump_yaml
from playsmith.tools import sweep as sweeping


@pytest.mark.parametrize(
    ("file", "flags", "expected", "unused"),
    [
        ({"resume": True}, {"force": True}, (False, True, None), None),
        ({"load_model": True}, {"force": True}, (False, True, None), None),
        ({"force": True}, {"resume": True}, (True, False, None), None),
        ({"force": True}, {"load_model": True}, (True, False, None), None),
        ({"resume": True, "force": True}, {}, (True, False, None), None),
        ({"resume": True, "initialize_from": "a"}, {"force": True}, (False, True, "a"), None),
        ({"resume": True}, {"initialize_from": "a"}, (False, False, "a"), None),
        ({"initialize_from": "a"}, {"resume": True}, (True, False, None), None),
        ({}, {"resume": True, "force": True}, (True, False, None), "--force has"),
        ({}, {"resume": True, "initialize_from": "a"}, (True, False, None), "--initialize-from"),
    ],
)
def test_how_a_run_starts(file, flags, expected, unused, caplog):
    start = load_config({"checkpoint_settings": file}, **flags).checkpoint_settings
    assert (start.resume, start.force, start.initialize_from) == expected
    assert [each.startswith(unused) for each in caplog.messages] == [True] * bool(unused)


@pytest.mark.parametrize(
    ("config", "flags", "unused"),
    [
        ({}, {"inference": True, "max_minutes": 1, "device": "cpu"}, "--max-minutes, --device"),
        ({"checkpoint_settings": {"inference": True}}, {"force": True}, "--force"),
        ({}, {"no_graphics": True, "no_graphics_monitor": True}, "--no-graphics-monitor"),
        ({"behaviors": {"A": {"init_path": "b/A.onnx"}}}, {"initialize_from": "a"}, "--initial"),
        ({"behaviors": {"A": {"init_path": "A.onnx"}}}, {"initialize_from": "a"}, None),
        ({}, {"inference": True, "resume": True}, None),
        ({}, {"grow": True}, "--grow"),
        ({}, {"grow": True, "initialize_from": "a"}, None),
    ],
)
def test_an_overruled_flag_warns(config, flags, unused, caplog):
    load_config(config, **flags)
    assert [each.startswith(unused) for each in caplog.messages] == [True] * bool(unused)


@pytest.mark.parametrize(
    "command",
    ["eval random --episodes 1", "record --episodes 1 --out a.demo", "watch random --steps 1"],
)
def test_deterministic_warns_where_no_model_plays(cli, command):
    status, _, err = cli(*command.split(), "--env", "game:ball", "--deterministic")
    assert (status, "--deterministic has no effect" in err) == (0, True)


def test_a_bundle_from_a_run_names_its_game_only_if_that_imports_nothing(cli):
    Path("net.yaml").write_text(dump_yaml(tiny_config(1)))
    live = "--steps", 1, "--eval-episodes", 1
    train(tiny_config(1), "game:ball")
    _, _, err = cli("bundle", "net.yaml", "--from", RUN, "--out", "a", "--seed", 0, "--width", 9)
    assert "--width has no effect" in err
    assert "--seed has no effect" in err
    assert cli("live", "a", *live)[0] == 0

    train(tiny_config(1), own := "python:playsmith.games.ball:BallGame", force=True)
    assert (
        "give --env to `live`" in cli("bundle", "--from", RUN, "--same-algorithm", "--out", "b")[1]
    )
    assert json.loads(Path("b/manifest.json").read_text())["game"] is None
    status, _, err = cli("live", "b", *live)
    assert (status, "does not name its game" in err) == (2, True)
    assert cli("live", "b", *live, "--env", own)[0] == 0


@pytest.fixture
def sweep(cli, monkeypatch):
    """Runs a sweep whose trials do not train. `configs` has what each was given."""

    def score(search, trial, worker):
        run.configs.append(search._base)
        search._study.tell(trial, 1.0)
        return True

    def run(ranges, *flags, **config):
        Path("a.yaml").write_text(dump_yaml(tiny_config(9) | config | {"sweep": ranges}))
        return cli("sweep", "a.yaml", "--env", "game:ball", *flags)

    run.configs = []
    monkeypatch.setattr(sweeping._Search, "_try", score)
    monkeypatch.setattr(sweeping.remote, "start", lambda kind, _: kind())
    return run


@pytest.mark.parametrize(
    ("edited", "shown"),
    [
        ({"time_horizon": [8, 32]}, "time_horizon over [8, 16], and the config has [8, 32]"),
        ({"time_horizon": {"min": 8, "max": 16}}, "the config has {min: 8, max: 16}"),
        ({"summary_freq": {"min": 5, "max": 9, "log": True}}, "has {min: 5, max: 9, log: true}"),
    ],
)
def test_a_resumed_sweep_refuses_edited_choices_but_not_a_wider_range(sweep, edited, shown):
    ranges = {"time_horizon": [8, 16], "summary_freq": {"min": 5, "max": 9}}
    assert sweep(ranges, "--trials", 1)[0] == 0
    before = files_in(RUN)
    status, _, err = sweep(ranges | edited, "--trials", 2, "--resume")
    assert (status, shown in err, "--run-id" in err) == (2, True, True)
    assert files_in(RUN) == before
    wider = ranges | {"summary_freq": {"min": 1, "max": 90}}
    assert sweep(wider, "--trials", 2, "--resume")[0] == 0
    assert len(sweep.configs) == 2


def test_a_sweep_s_flags_warn_and_resuming_keeps_initialize_from(sweep):
    start = {"checkpoint_settings": {"initialize_from": "earlier"}}
    command = {"max_steps": [5, 6]}, "--trials", 1, "--resume"
    _, _, err = sweep(*command, "--max-steps", 7, **start)
    assert "--max-steps has no effect" in err
    assert "There is no sweep" in err
    assert sweep.configs[0]["checkpoint_settings"]["initialize_from"] == "earlier"
    assert "raise --trials" in sweep(*command, **start)[2]
