"""The HTML report and its findings."""

import json
import time
from pathlib import Path

import pytest
from helpers import RUN, train
from tiny_games import Game, Scripted, tiny_config

from playsmith.training.report.facts import read_curves, read_facts
from playsmith.training.report.findings import find


def noise(agent):
    return [agent.academy.rng.normal()]


def paid(agent, action):
    agent.add_reward(agent.academy.rng.normal())


CASES = {
    None: ({}, {}),
    "Entropy collapsed": (
        {"do": lambda a, act: a.add_reward(act.discrete[0] - 0.5)},
        {"learning_rate": 0.03},
    ),
    "never varied": ({"do": lambda *_: None}, {"beta": 1}),
    "never changed at index 1": ({"see": lambda a: [*noise(a), 3], "observations": 2}, {}),
    "Scale it": ({"see": lambda a: [100 * noise(a)[0]]}, {"learning_rate": 1e-9, "beta": 1}),
    "sits at its limits": (
        {"do": lambda a, act: a.add_reward(act.continuous[0]), "continuous_actions": 1},
        {"learning_rate": 0.03, "beta": 0},
    ),
}


@pytest.mark.parametrize("finding", CASES)
def test_each_rule_fires_on_its_own_fault(finding):
    script, options = CASES[finding]
    script = {"see": noise, "do": paid, "max_steps": 3} | script
    steps = 16_000 if finding == "sits at its limits" else 2000
    config = tiny_config(steps, trainer={"summary_freq": 128}, **options)
    train(config, lambda: Game(*(Scripted(**script) for _ in range(2))))
    found = list(find(read_facts(RUN)._replace(seconds={})))
    assert [finding in each for each in found] == [True] * bool(finding)


def test_a_slow_game_is_named_as_the_bottleneck(monkeypatch):
    waited, clock = [0.0], time.perf_counter
    monkeypatch.setattr(time, "perf_counter", lambda: clock() + waited[0])

    def slow(agent, action):
        waited[0] += 5

    train(tiny_config(50), lambda: Game(Scripted(do=slow)))
    facts = read_facts(RUN)
    assert ["game is the bottleneck" in each for each in find(facts)] == [True]
    assert not list(find(facts._replace(seconds={"game": 6, "learning": 4})))


def test_torn_curves_are_read_as_far_as_they_go():
    train(tiny_config(40, trainer={"summary_freq": 10}), lambda: Game(Scripted(max_steps=2)))
    (events,) = RUN.glob("Scripted/events*")
    events.write_bytes(events.read_bytes()[:-7])
    assert list(read_curves(RUN / "Scripted")["Environment/Cumulative Reward"]) == [10, 20, 30]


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
    for shown in "default_settings.hyperparameters.learning_rate\t0.0003\t0.003", EVIL, "Transport":
        assert shown in text
    widths = browser_page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert (widths, [url for url in requests if url[:5] not in ("file:", "data:")]) == (
        [400] * 2,
        [],
    )
    assert browser_page.locator("figure:has-text('Policy/Entropy') polyline").count() == 2
    browser_page.screenshot(path="report.png", full_page=True)
