"""What a sweep hands its trials."""

from pathlib import Path

from helpers import train
from tiny_games import Game, Scripted, tiny_config

from playsmith.config.yaml_file import dump_yaml
from playsmith.envs import remote

GAME = "python:tools.test_sweep:short_game"


def short_game():
    return Game(Scripted(max_steps=5))


class InThisProcess:
    def __init__(self, kind, ray):
        self.worker = kind()

    def call(self, method, *arguments):
        return lambda: getattr(self.worker, method)(*arguments)

    def close(self):
        self.worker.close()


def test_trials_start_from_a_run_that_is_named_by_its_id(cli, monkeypatch):
    monkeypatch.setattr(remote, "start", InThisProcess)
    train(tiny_config(10), GAME, run_id="earlier")
    config = tiny_config(10) | {"sweep": {"time_horizon": [8]}}
    config["checkpoint_settings"] = {"initialize_from": "earlier"}
    Path("a.yaml").write_text(dump_yaml(config))
    status, _, err = cli("sweep", "a.yaml", "--env", GAME, "--trials", 1)
    assert (status, "Scripted starts from the weights in" in err) == (0, True), err
