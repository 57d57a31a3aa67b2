"""`train` ends with the report's verdict."""

import json
from pathlib import Path

import pytest
from helpers import train
from tiny_games import Game, Scripted, tiny_config

from playsmith import PlaysmithError

VERDICT = "Scripted: Flat. Its mean reward stayed at 2. The network was never updated"


def game():
    return Game(Scripted(max_steps=2))


def idle():
    return tiny_config(40, trainer={"summary_freq": 10})


def test_the_command_prints_it_but_not_into_its_json(cli):
    Path("idle.yaml").write_text(json.dumps(idle()))
    command = "train", "idle.yaml", "--env", "python:test_train_verdict:game", "--force"
    assert VERDICT in cli(*command)[1]
    _, out, err = cli(*command, "--json")
    assert list(json.loads(out)) == ["Scripted"]
    assert VERDICT in err


@pytest.mark.parametrize("progress", [True, False])
def test_the_function_prints_it_with_its_progress(capsys, progress):
    train(idle(), game, progress=progress)
    assert (VERDICT in capsys.readouterr().out) == progress


def test_a_run_that_diverges_gets_one_too(capsys):
    with pytest.raises(PlaysmithError, match="not finite"):
        train(tiny_config(1000, learning_rate=1e30), game, progress=True)
    assert "Scripted: Stopped." in capsys.readouterr().out


def test_a_fault_in_it_does_not_fail_the_run(monkeypatch, caplog):
    monkeypatch.setattr("playsmith.results.diagnosis.verdict.summarize_score", lambda *_: 1 / 0)
    assert train(idle(), game, progress=True).steps == {"Scripted": 40}
    assert "Could not give a verdict" in caplog.text
