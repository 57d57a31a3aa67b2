"""`bundle` and `live` with a Unity build."""

import json
from pathlib import Path

from helpers import TESTS, train
from stand_in import free_port, make_build
from tiny_games import dqn_config, grid

from playsmith.runtime.bundle import Bundle


def test_a_bundle_learns_live_in_a_build(cli, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(TESTS))
    build = "--env", make_build("Grid", "python:tiny_games:grid"), "--base-port", free_port()
    run = train(dqn_config(100), grid).folder
    assert cli("bundle", "--from", run, "--same-algorithm", "--out", "grid", *build)[0] == 0
    before = Bundle(Path("grid")).learned["step"]
    status, out, err = cli(
        "live", "grid", "--steps", 200, "--eval-every", 100, "--json", *build, "--no-graphics"
    )
    assert status == 0, err
    assert len(json.loads(out)["Grid"]["evaluations"]) == 2
    assert Bundle(Path("grid")).learned["step"] >= before + 200
