"""The report command and its page, on real runs. test_diagnosis.py has the rules."""

import json
import re
import shutil
import sys
from contextlib import closing
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from helpers import RUN, TESTS, python, train
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.event_file_writer import EventFileWriter
from tiny_games import Game, Scripted, tiny_config

from playsmith import PlaysmithError
from playsmith.results.diagnosis.facts import read_facts
from playsmith.results.folder import RunFolder
from playsmith.results.tensorboard import TAGS
from playsmith.tools.report.charts import chart, label, ticks


def noise(agent):
    return [agent.academy.rng.normal()]


def paid(agent, action):
    agent.add_reward(agent.academy.rng.normal())


def train_scripted(config, **script):
    script = {"see": noise, "do": paid, "max_steps": 3} | script
    train(config, lambda: Game(*(Scripted(**script) for _ in range(2))))


def verdict_of(cli, run=RUN):
    report = json.loads(cli("report", run, "--no-clip", "--json")[1])
    (verdict,) = report["verdicts"][str(run)].values()
    assert verdict["summary"] in report["findings"][str(run)][0]
    return verdict


SPOILT = {
    "hyperparameters.learning_rate": ({}, {"learning_rate": 1e-9}),
    "hyperparameters.buffer_size": ({}, {"buffer_size": 4096}),
    "rewards": ({"do": lambda *_: None}, {}),
    "observations": ({"see": lambda _: [3]}, {"learning_rate": 5e-3}),
    "network_settings.normalize": ({"see": lambda a: [1e3 * noise(a)[0]]}, {}),
}


@pytest.mark.parametrize("key", SPOILT)
def test_a_spoilt_run_is_flat_and_its_key_is_named(cli, key):
    script, options = SPOILT[key]
    train_scripted(tiny_config(1400, trainer={"summary_freq": 140}, **options), **script)
    verdict = verdict_of(cli)
    assert (verdict["verdict"], verdict["key"]) == ("flat", key)
    RunFolder(RUN).state.unlink()  # which the first release did not write
    assert verdict_of(cli) == verdict


def test_a_run_that_an_update_ended_is_stopped(cli):
    with pytest.raises(PlaysmithError, match="not finite"):
        train_scripted(tiny_config(1000, learning_rate=1e30))
    verdict = verdict_of(cli)
    assert (verdict["verdict"], verdict["key"]) == ("stopped", "hyperparameters.learning_rate")


def test_a_running_or_killed_run_shows_only_times_that_are_up_to_date(cli):
    seen = {}

    def do(agent, action):
        if agent.academy.steps_taken in (10, 130):
            seen[agent.academy.steps_taken] = read_facts(RUN)
            shutil.copytree(RUN, f"killed{agent.academy.steps_taken}")

    config = tiny_config(200, trainer={"summary_freq": 50})
    train(config, lambda: Game(Scripted(do=do, max_steps=3)))
    assert [(x.state, bool(x.seconds)) for x in seen.values()] == [
        ("running", False),
        ("running", True),
    ]
    assert "killed after step 100 of 200" in verdict_of(cli, "killed130")["summary"]
    assert "to its last summary" in Path("killed130/report.html").read_text("utf-8")
    RunFolder(Path("killed130")).state.unlink()  # such a run timed itself only at checkpoints
    assert verdict_of(cli, "killed130")["verdict"] == "unfinished"
    assert "Where the time went" not in Path("killed130/report.html").read_text("utf-8")


def test_the_best_reward_is_never_below_the_last_and_the_final_weights_compete(cli):
    config = tiny_config(170, trainer={"summary_freq": 100})
    train_scripted(config, do=lambda a, _: a.add_reward(a.academy.steps_taken), max_steps=1)
    cli("report", RUN, "--no-clip")
    cells = dict(
        re.findall(r'data-label="(.*?)">([^<]*)', (RUN / "report.html").read_text("utf-8"))
    )
    assert cells["Best reward"] == f"{cells['Last reward']} at step 170"
    assert cells["Best model"] == "From step 170"


def test_a_run_of_ml_agents_is_judged_by_its_curves_or_its_checkpoints(cli):
    (RUN / "run_logs").mkdir(parents=True)
    (RUN / "configuration.yaml").write_text("behaviors: {Ball: {max_steps: 80000}}")
    rewards = {10_000 * n + 7: x for n, x in enumerate([1, 30, 90, 99, 100, 99, 100, 100], 1)}
    saved = [{"steps": step, "reward": reward} for step, reward in rewards.items()]
    RunFolder(RUN).status.write_text(json.dumps({"Ball": {"checkpoints": saved}}))
    assert verdict_of(cli)["verdict"] == "learned"
    with closing(EventFileWriter(str(RUN / "Ball"))) as writer:  # as PyTorch writes them
        for step, reward in rewards.items():
            fallen = {"tag": TAGS["reward"], "simple_value": reward * (step < 60_000)}
            loss = {"tag": TAGS["value_loss"], "simple_value": 1}
            writer.add_event(Event(step=step, summary={"value": [fallen, loss]}))
    assert verdict_of(cli)["verdict"] == "collapsed"


@pytest.mark.parametrize("run", ["ppo", "recurrent-ppo", "sac", "poca", "gail"])
def test_a_run_of_the_first_release_is_reported(cli, run):
    folder = shutil.copytree(TESTS / "fixtures/v1/results" / run, Path(run))
    assert verdict_of(cli, folder)["verdict"] in ("flat", "unfinished")
    assert any(each.curves for each in read_facts(folder).behaviors) == (run != "ppo")


class Blind(gym.Env):
    observation_space, action_space = gym.spaces.Box(-1, 1, (1,)), gym.spaces.Discrete(2)

    def __init__(self):  # with no render_mode
        pass

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, "f4"), {}

    def step(self, action):
        return np.zeros(1, "f4"), 1.0, True, False, {}


gym.register("Blind-v0", Blind)


@pytest.mark.filterwarnings("ignore:.*render_mode")
def test_a_game_that_cannot_draw_or_be_opened_costs_only_the_clip(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygame", None)
    games = "gym:CartPole-v1", "gym:Blind-v0", "python:test_report:evil"
    runs = [train(tiny_config(9), game, run_id=f"run{n}").folder for n, game in enumerate(games)]
    monkeypatch.setitem(globals(), "evil", sys.exit)
    assert cli("report", *runs)[0] == 0
    assert "<img" not in (runs[0] / "report.html").read_text("utf-8")


def test_the_verdict_needs_no_page_game_or_jax():
    unwanted = "jax", "gymnasium", "playsmith.envs", "playsmith.tools.report.charts"
    code = "import sys, playsmith.results.diagnosis.verdict; "
    code += f"print({set(unwanted)} & {{*sys.modules}})"
    assert python("-c", code).communicate()[0].strip() == "set()"


def test_axes_have_a_few_round_labels_that_differ_and_enclose_the_curve():
    assert list(map(label, ticks(0.13, 0.932))) == ["0", "0.2", "0.4", "0.6", "0.8", "1"]
    rng = np.random.default_rng(0)
    for _ in range(500):
        low = rng.normal() * 10 ** rng.uniform(-12, 30)
        high = low + abs(low) * 10 ** rng.uniform(-9, 3)
        levels, slack = ticks(low, high), (high - low) / 1000
        assert levels[0] - slack <= low <= high <= levels[-1] + slack
        assert 2 <= len(set(map(label, levels))) == len(levels) <= 7


def test_a_long_curve_keeps_its_spike_and_a_loss_gets_a_log_scale():
    curve = dict.fromkeys(range(5000), 1.0) | {1234: 1e4}
    drawn = chart("Loss", {0: curve}, ["run"], may_be_log=True)
    points = re.search('points="(.*?)"', drawn)[1].split()
    assert len(points) < 500
    assert len({point.split(",")[1] for point in points}) == 2
    assert "log scale" in drawn


def test_torn_curves_are_read_as_far_as_they_go():
    train(tiny_config(40, trainer={"summary_freq": 10}), lambda: Game(Scripted(max_steps=2)))
    (events,) = RUN.glob("Scripted/events*")
    events.write_bytes(events.read_bytes()[:-7])
    assert list(read_facts(RUN).behaviors[0].rewards) == [10, 20, 30]


EVIL = "../<img src=x onerror=alert(1)>"


def evil():
    def do(agent, action):
        agent.academy.record_stat(EVIL, 1)

    return Game(Scripted(lambda _: {EVIL: [1]}, do, behavior=EVIL, observations={EVIL: 1}))


def test_the_page_compares_runs_and_keeps_names_as_text(cli, browser_page):
    for seed, rate in (0, 3e-4), (1, 3e-3):
        config = tiny_config(6000, trainer={"summary_freq": 500}, learning_rate=rate)
        train(config, "game:ball", seed=seed, run_id=f"ball{seed}")
    train(tiny_config(120) | {"environment_parameters": {EVIL: 1}}, "python:test_report:evil")
    assert {path.parts[1] for path in Path("results").rglob("*.onnx")} == {"ball0", "ball1", "ppo"}
    report = json.loads(cli("report", "results/ball0", "results/ball1", RUN, "--json")[1])
    assert report["findings"][str(RUN)]

    requests = []
    browser_page.on("request", lambda request: requests.append(request.url))
    browser_page.goto(Path(report["file"]).absolute().as_uri())
    text = browser_page.inner_text("body")
    for shown in "behaviors.Ball.hyperparameters.learning_rate\t0.0003\t0.003", EVIL, "Transport":
        assert shown in text
    widths = browser_page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert (widths, [url for url in requests if url[:5] not in ("file:", "data:")]) == (
        [400] * 2,
        [],
    )
    assert browser_page.locator("figure:has-text('Policy/Entropy') polyline").count() == 2
    legend = browser_page.inner_text("figure:has-text('Policy/Entropy') .legend")
    assert legend.split() == ["ball0", "ball1"]
    browser_page.set_viewport_size({"width": 320, "height": 640})
    assert browser_page.evaluate("document.documentElement.scrollWidth") == 320
    cli("report", "results/ball1", "--no-clip")
    browser_page.goto(Path("results/ball1/report.html").absolute().as_uri())
    assert "learning_rate: 0.003" in browser_page.inner_text("body")
    browser_page.screenshot(path="report.png", full_page=True)
