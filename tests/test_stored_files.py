"""What users stored with a release opens whole, and goes on learning."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import stored_games
from helpers import TESTS, files_in, leaves

import playsmith
from playsmith.results.folder import RunFolder
from playsmith.runtime.save_format import read_save

FIXTURES = TESTS / "fixtures"


@pytest.fixture(params=sorted(path.name for path in FIXTURES.glob("v*")), autouse=True)
def stored(request):
    shutil.copytree(FIXTURES / request.param, ".", dirs_exist_ok=True)


def assert_kept(before, after):
    kept = dict(leaves(after))
    for path, value in leaves(before):
        np.testing.assert_array_equal(kept[path], value, err_msg=str(path))


def assert_learned(before, after):
    assert after["step"] > before["step"]
    assert after["state"].keys() == before["state"].keys()
    for name, array in before["state"].items():
        if name.endswith("adam.count"):
            assert after["state"][name] > array > 0, name
    name = "model.actor.body.layers.0.weight"
    assert 0 < np.abs(after["state"][name] - before["state"][name]).max() < 0.1


def mean_reward(cli, model, *flags):
    status, out, errors = cli("eval", model, "--episodes", 4, "--json", *flags)
    assert status == 0, errors
    return json.loads(out)["Caller"]["mean_reward"]


@pytest.mark.parametrize("name", stored_games.RUNS)
def test_a_run_resumes_evaluates_and_goes_on_learning(cli, name):
    run = RunFolder(Path("results", name))
    before, scored = run.read_checkpoint(buffers=True), mean_reward(cli, run.path)
    trainer = before["behaviors"]["Caller"]["trainer"]

    # At its max_steps it learns nothing more, so it must save and play just what it loaded.
    playsmith.train(run.path, resume=True, progress=False)
    again = run.read_checkpoint(buffers=True)
    for part in "state", "normalizer", "schedule":
        assert_kept(trainer[part], again["behaviors"]["Caller"]["trainer"][part])
    assert again["curriculum"]["lessons"] == before["curriculum"]["lessons"]
    for rival, saved in before["league"]["rivalries"].items():
        assert_kept(saved["snapshots"], again["league"]["rivalries"][rival]["snapshots"])
    assert mean_reward(cli, run.path) == pytest.approx(scored)

    playsmith.train(run.path, resume=True, max_steps=200, progress=False)
    assert_learned(trainer, run.read_checkpoint()["behaviors"]["Caller"]["trainer"])
    assert cli("report", run.path, "--no-clip")[0] == cli("inspect", run.path)[0] == 0


def transitions(save):
    """Each held row beside the one that follows it, however the rows are numbered."""
    store = save["schedule"].get("replay", save["schedule"])["store"]["columns"]
    rows = {name: column for name, column in store.items() if column.size}
    at = {key: row for row, key in enumerate(zip(rows["episode"], rows["step"], strict=True))}
    pairs = [(row, at.get((episode, step + 1), row)) for (episode, step), row in at.items()]
    names = sorted(rows.keys() - {"episode", "next", "previous"})
    lines = [np.concatenate([rows[n][list(pair)].ravel() for n in names]) for pair in pairs]
    return np.array(sorted(line.astype(np.float32).tolist() for line in lines))


@pytest.mark.parametrize("name", stored_games.BUNDLES)
def test_a_bundle_takes_its_players_save_and_goes_on_learning(cli, name):
    def saved(folder):
        return read_save(max(Path(folder).iterdir()))

    shipped, before = files_in("bundles"), saved(f"saves/{name}")
    assert np.isfinite(mean_reward(cli, f"bundles/{name}", "--env", "python:stored_games:Solo"))
    game, learning = stored_games.play(f"bundles/{name}")
    assert learning.load(f"saves/{name}") and learning.save("at once")
    for part in "step", "state", "normalizer":
        assert_kept(before[part], saved("at once")[part])
    assert_kept(transitions(before), transitions(saved("at once")))

    for _ in range(20):
        game.step()
    assert learning.save(f"saves/{name}")
    assert_learned(before, saved(f"saves/{name}"))
    assert files_in("bundles") == shipped


@pytest.mark.parametrize("name", stored_games.BUNDLES)
def test_a_bundle_learns_the_weights_that_its_release_did(name):
    stored_games.go_on(name, "today")
    then, today = (read_save(max(Path(each).iterdir())) for each in (f"learned-on/{name}", "today"))
    assert today["gradient_steps"] == then["gradient_steps"]
    for part in "state", "normalizer":
        ours = dict(leaves(today[part]))
        for path, value in leaves(then[part]):
            np.testing.assert_allclose(ours[path], value, rtol=1e-3, atol=1e-5, err_msg=str(path))


def test_a_bundle_of_version_1_refuses_a_target_win_rate(cli):
    _, learning = stored_games.play("bundles/ppo")
    with pytest.raises(playsmith.PlaysmithError, match=r"earlier Playsmith.*playsmith bundle"):
        learning.target_win_rate = 0.5
    assert (learning.target_win_rate, learning.stats.win_rate) == (None, None)
    status, _, errors = cli("live", "bundles/ppo", "--target-win-rate", 0.5)
    assert (status, "leave --target-win-rate out" in errors) == (2, True)
