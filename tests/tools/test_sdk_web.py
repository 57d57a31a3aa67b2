"""`playsmith sdk web` and the web example. The module's own tests are in sdk/web/tests."""

import json
import os
import runpy
import shutil
import statistics
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest
from helpers import bundle

from playsmith import Academy, Agent
from playsmith.cli import main

ROOT = Path(__file__).resolve().parents[2]
SEEDED_RANDOM = "{ let x = 1; Math.random = () => (x = (x * 48271) % 2147483647) / 2147483647 }"


class Probe(Agent):
    """A hunter that sees what it is given, and is paid for going left."""

    def __init__(self, seen, **shape):
        super().__init__("Hunter", **{"discrete_branches": [3, 3]} | shape)
        self.seen = seen

    def observe(self):
        return self.seen

    def act(self, action):
        self.chosen = action.discrete.tolist()
        self.add_reward(1 - self.chosen[0])


def game_of(*agents):
    game = Academy()
    for agent in agents:
        game.add(agent)
    return game


def patched():
    return game_of(Probe([0] * 8, observations=8))


def pupil():
    sizes, seen = {"far": 2, "near": 3}, {"far": [0] * 2, "near": [0] * 3}
    return game_of(Probe(seen, observations=sizes, continuous_actions=2, discrete_branches=[3, 2]))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A copy of the example, built by its own script, with the module's tests and their bundles."""
    folder = tmp_path_factory.mktemp("web") / "site"
    shutil.copytree(ROOT / "examples/web", folder, ignore=shutil.ignore_patterns("build"))
    shutil.copytree(ROOT / "sdk/web/tests", folder / "tests")
    (folder / "tests/package.json").write_text('{"type": "module"}')
    runpy.run_path(str(folder / "serve.py"))["build"]()
    upgrade = ["bundle", folder / "dqn.yaml", "--env", f"python:{__name__}:patched"]
    upgrade += ["--upgrades", folder / "build/dqn.playsmith"]
    assert main([*map(str, upgrade), "--out", str(folder / "build/patched.playsmith")]) == 0
    teaching = {
        "trainer_type": "cloning",
        "hyperparameters": {"batch_size": 16, "learning_rate": 0.01, "buffer_size": 200},
        "network_settings": {"hidden_units": 8, "num_layers": 1},
    }
    bundle({"default_settings": teaching}, pupil, folder / "build/pupil.playsmith")
    return folder


@pytest.fixture
def node():
    if not (program := shutil.which("node")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("node is not on the PATH")

    def run(*arguments):
        done = subprocess.run([program, *arguments], capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture
def page(browser_page, site):
    with runpy.run_path(str(site / "serve.py"))["server"]("127.0.0.1", 0) as web:
        threading.Thread(target=web.serve_forever, daemon=True).start()
        browser_page.add_init_script(SEEDED_RANDOM)
        browser_page.goto(f"http://127.0.0.1:{web.server_port}/")
        yield browser_page
        web.shutdown()


def in_game(page, code):
    """Runs code that sees the exports of the page's main.js."""
    page.wait_for_selector("#play:enabled", state="attached")
    names = "const {game, hunters, rounds, step, store} = await import('./main.js')"
    return page.evaluate(f"async () => {{ {names}; {code} }}")


def aims_over(page, seconds):
    """The hunters' aim in each round that the scripted player finishes, with no wait for frames."""
    return in_game(
        page,
        f"""const before = rounds.length;
        document.getElementById('watch').click();
        for (let i = 0; i < {60 * seconds}; i++) step(Infinity);
        document.getElementById('pause').click();
        await new Promise(requestAnimationFrame);
        await store();
        return rounds.slice(before).map(round => round.aim)""",
    )


def test_it_writes_a_small_module_with_its_types(site, cli):
    folder = site / "build/playsmith"
    sizes = {path.name: path.stat().st_size for path in folder.rglob("*.*")}
    assert {"playsmith.js", "playsmith.d.ts", "playsmith.wasm", "package.json"} <= sizes.keys()
    assert sum(sizes.values()) < 150_000 and not (folder / "tests").exists()
    status, _, error = cli("sdk", "web", "--out", "sdk", "--target", "windows")
    assert status == 2 and "Leave out --target" in error and not Path("sdk").exists()


def test_the_module_in_node(node, site):
    assert "# fail 0" in node("--test-reporter=tap", site / "tests/module.test.js")


def test_a_save_goes_from_the_web_to_the_python_host_and_back(node, site):
    rows = np.random.default_rng(0).uniform(-1, 1, (30, 7)).tolist()
    agents = [Probe(row, observations=7) for row in rows]
    game = game_of(*agents)
    learning = game.learn("Hunter", site / "build/dqn.playsmith")

    def agree_with_the_web():
        web = json.loads(node(site / "tests/exchange.js", "saves", json.dumps(rows)))
        assert learning.load("saves")
        learning.pause()
        game.step()
        learning.resume()
        assert [agent.chosen for agent in agents] == web["choices"]
        assert (learning.stats.steps, learning.stats.updates) == (web["steps"], web["updates"])
        assert web["laterUpdates"] > web["updates"] > 0
        return web["choices"]

    Path("saves").mkdir()
    from_the_web = agree_with_the_web()
    for _ in range(40):
        game.step()
    assert learning.save("saves")
    assert agree_with_the_web() != from_the_web


def test_stored_saves_survive_faults_and_upgrades(page):
    assert page.evaluate("async () => (await import('./tests/storage.js')).run()") == {}


def test_the_page_is_played_learns_from_random_weights_remembers_and_forgets(page):
    x, y = in_game(page, "return [game.player.x, game.player.y]")
    page.keyboard.down("ArrowLeft")
    in_game(page, "while (game.steps < 8) step(0)")
    page.keyboard.up("ArrowLeft")
    assert in_game(page, "game.beginRound(); return game.player.x") < x
    touch = page.context.new_cdp_session(page)
    for kind, height in ("touchStart", 300), ("touchMove", 200):
        points = [{"x": 300, "y": height}]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    wait = "await new Promise(requestAnimationFrame); game.beginRound();"
    assert in_game(page, f"{wait} while (game.steps < 8) step(0); return game.player.y") < y
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    for learner in "ppo", "dqn":
        with page.expect_navigation():
            page.select_option("#learner", learner)
        in_game(page, "hunters.reset()")
        aims = aims_over(page, 100)
        assert aims[0] < 0.35 and statistics.fmean(aims[-3:]) > 0.7, (learner, aims)

    score = page.inner_text(".score")
    page.reload()
    assert in_game(page, "return hunters.stats().steps") > 2000
    page.wait_for_selector("#chart circle")
    assert page.inner_text(".score") == score
    assert len(page.get_attribute("#chart polyline.them", "points").split()) >= len(aims)
    assert aims_over(page, 20)[0] > 0.6

    page.on("dialog", lambda dialog: dialog.accept())
    page.click("#reset")
    page.wait_for_function("localStorage['gem-run-dqn'] === '[]'")
    page.reload()
    assert in_game(page, "return [hunters.stats().steps, rounds.length]") == [0, 0]
    assert aims_over(page, 20)[0] < 0.35
