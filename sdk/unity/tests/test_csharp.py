"""The package that `playsmith sdk unity` writes, compiled and run under Mono and .NET."""

import re
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from csharp import HERE, RUNTIMES, compile_assembly, compile_package, run
from helpers import make_spec, make_steps
from safetensors.numpy import load_file

from playsmith.cli import main
from playsmith.config import load_config
from playsmith.runtime.bundle import Bundle
from playsmith.runtime.live import LiveTrainer
from playsmith.runtime.native.compiler import zig
from playsmith.runtime.native.targets import host_target
from playsmith.spec import ObservationSpec
from playsmith.steps import Actions
from playsmith.steps.batches import HeuristicActions
from playsmith.tools.bundle import make_bundle

CHECKS = [
    f"{path.stem}.{name}"
    for path in sorted(HERE.glob("checks/*Checks.cs"))
    for name in re.findall(r"public static void (\w+)\(\)", path.read_text(encoding="utf-8"))
]
AIM = make_spec([ObservationSpec("vector", (2,))], 1, [3])
SENSES = make_spec(
    [
        ObservationSpec("près", (2,)),
        ObservationSpec("eye", (3, 4, 5), pixels=True),
        ObservationSpec("far", (2,)),
        ObservationSpec("things", (3, 2)),
    ],
    continuous=1,
    branches=[3, 2],
)


def config(kind, **hyperparameters):
    hyper = {"learning_rate": 3e-3, "batch_size": 32, "steps_per_update": 2} | hyperparameters
    network = {"hidden_units": 32, "num_layers": 2, "vis_encode_type": "fully_connected"}
    behavior = {"trainer_type": kind, "hyperparameters": hyper, "network_settings": network}
    return {"default_settings": behavior | {"reward_signals": {"extrinsic": {"gamma": 0.5}}}}


SAC = config("sac", buffer_size=4096, buffer_init_steps=64, init_entcoef=0.05)
BUNDLES = {
    "aim": ("Aim", AIM, SAC),
    "other": ("Aim", AIM, SAC),  # with other weights
    "later": ("Aim", AIM, SAC),  # which upgrades the first
    "pupil": ("Pupil", AIM, config("cloning", buffer_size=4096, steps_per_update=1)),
    "senses": (
        "Senses",
        SENSES,
        config("sac", buffer_size=256, batch_size=8, buffer_init_steps=64),
    ),
    "hunter": ("Hunter", make_spec([2], 2, []), HERE.parent / "Samples~/Chase/chase.yaml"),
}


def write_bundles(folder):
    for seed, (name, (behavior, spec, settings)) in enumerate(BUNDLES.items()):
        old = Bundle(folder / "aim.playsmith") if name == "later" else None
        with mock.patch("playsmith.tools.bundle.open_game") as game:
            game.return_value.__enter__.return_value.specs = {behavior: spec}
            make_bundle(
                load_config(settings, seed=seed), folder / f"{name}.playsmith", upgrades=old
            )
    return folder


@pytest.fixture(scope="session")
def bundles(tmp_path_factory):
    return write_bundles(tmp_path_factory.mktemp("bundles"))


@pytest.fixture(scope="session")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    assert main(["sdk", "unity", "--out", str(folder), "--target", "wasm"]) == 0
    return folder


@pytest.fixture(scope="session")
def checks(package, tmp_path_factory):
    """The program of checks. Compiling it runs the analysers over all the C#."""
    out = tmp_path_factory.mktemp("compiled")
    shutil.copytree(package / "Plugins" / host_target().name, out, dirs_exist_ok=True)
    return compile_package(package, out, analyse=True)


@pytest.fixture(params=RUNTIMES)
def runtime(request):
    return request.param


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("check", CHECKS)
def test_check(runtime, checks, bundles, check):
    run(runtime, checks, check, bundles)


def test_a_missing_library_is_one_error(runtime, checks, bundles):
    shutil.copytree(checks.parent, "bare", ignore=shutil.ignore_patterns("*playsmith*"))
    run(runtime, Path("bare", checks.name), "Scripts.WithoutTheLibrary", bundles)


def test_the_benchmark_passes_the_analysers():
    sources = [
        HERE.parents[2] / "benchmarks/csharp_speed.cs",
        *HERE.parent.glob("Runtime/Binding/*.cs"),
    ]
    rules = HERE / "package.globalconfig", HERE / "tests.globalconfig"
    assert compile_assembly(Path("Speed.exe").resolve(), sources, [], ["-unsafe"], rules).is_file()


def saved_rows(folder):
    arrays = load_file(max(Path(folder).glob("*.safetensors")))
    return {name[5:]: array for name, array in arrays.items() if name.startswith("rows/")}


@pytest.mark.parametrize("generation", "234")
def test_the_bundle_gets_what_the_agent_saw_and_earned(runtime, checks, bundles, generation):
    run(runtime, checks, "Scripts.Watch", bundles, GENERATION=generation)
    rows = saved_rows("Playsmith/default")
    # Four decisions and a time limit. Then a decision, and the ending that overtook the next.
    updates = np.array([1, 2, 3, 4, 5, 6, 8])[:, None]
    for (key, sensor), start in zip(SENSES.sensors.items(), (0, 10, 20, 30), strict=True):
        seen = rows[key].reshape(len(updates), -1) * (1 if sensor.pixels else 255)
        np.testing.assert_allclose(seen, start + updates + np.arange(seen.shape[1]), atol=1e-3)
    assert rows["terminated"].ravel().tolist() == [0, 0, 0, 0, 0, 0, 1]
    # A row has the reward that came with it. An episode's first decision has earned nothing.
    np.testing.assert_allclose(rows["reward"].ravel()[[1, 2, 3, 4, 6]], [1.5, 2.5, 3.5, 0, 5.5])


class BothHosts:
    """Plays a script in the Python host, and writes it down for the binding."""

    def __init__(self, bundles, name):
        bundle = Bundle(bundles / f"{name}.playsmith")
        self.live = LiveTrainer(bundle.behavior, bundle, np.random.default_rng(0))
        self.live.load("saves")
        self.lines, self.decided = [name], []

    def pause(self, paused):
        self.live.learning = not paused
        self.write("pause" if paused else "resume", [])

    def step(self, decisions, endings=(), taught=None):
        """Rows as `make_steps` takes them. `taught` is an action that all the agents take."""
        count = len(decisions)
        given = Actions(*(np.tile(part, (count, 1)) for part in taught or ([0.0], [0])))
        given = Actions(given.continuous.astype(np.float32), given.discrete.astype(np.int32))
        teaching = HeuristicActions(np.ones(count, bool), given) if taught else None
        actions = self.live.decide(make_steps(AIM, decisions, endings), teaching)
        self.live.work()
        self.decided.append(np.concatenate([part.ravel() for part in actions]))
        if endings:
            self.write("end", *zip(*endings, strict=True))
        self.write("decide", *zip(*decisions, strict=True), [bool(taught)] * count, *given)

    def write(self, call, *columns):
        fields = (" ".join(map(str, np.array(each, np.float32).ravel())) for each in columns)
        self.lines.append("|".join([call, *fields]))

    def play(self, rng, steps, taught=None):
        """Three agents that decide at different times, with masks and both kinds of ending."""
        for step in range(steps):

            def row(agent, last):
                return agent, [rng.uniform(-1, 1, 2)], rng.uniform(-1, 1), last

            agents = [agent for agent in range(3) if step % (agent + 1) == 0]
            masks = [np.arange(3) != rng.integers(4) for _ in agents]
            endings = [row(agent, step % 4 == 0) for agent in agents if step % 6 == 0 < step]
            self.step(list(map(row, agents, masks)), endings, taught)

    def follow(self, runtime, checks, bundles):
        """The binding's decisions. Its stats must be the Python host's."""
        Path("script.txt").write_text("\n".join(self.lines))
        printed = run(runtime, checks, "Scripts.Follow", bundles).splitlines()
        *decided, stats = (np.array(line.split(), float) for line in printed)
        own = self.live.stats()
        wanted = own.steps, own.updates, own.episodes, own.mean_reward
        np.testing.assert_allclose(stats, np.array(wanted, float), atol=1e-5)
        return decided


def assert_same_decisions(actual, expected, atol=1e-5):
    np.testing.assert_allclose(np.concatenate(actual), np.concatenate(expected), atol=atol)


def test_both_hosts_learn_the_same_from_a_teacher(runtime, checks, bundles):
    """The hosts draw different minibatches, so every example that they learn from is the same."""
    hosts = BothHosts(bundles, "pupil")
    hosts.pause(True)
    hosts.play(np.random.default_rng(0), 20)
    hosts.pause(False)
    for _ in range(50):
        hosts.step([(0, [[0.5, -0.25]], 0.0, np.ones(3, bool))], taught=([0.4], [1]))
    hosts.pause(True)
    hosts.play(np.random.default_rng(0), 20)
    assert hosts.live.stats().updates > 10
    assert (
        np.abs(np.concatenate(hosts.decided[:20]) - np.concatenate(hosts.decided[-20:])).max() > 0.2
    )
    assert_same_decisions(hosts.follow(runtime, checks, bundles), hosts.decided, atol=1e-3)


def test_both_hosts_store_the_same_experience_and_read_each_others_saves(runtime, checks, bundles):
    rng, hosts = np.random.default_rng(1), BothHosts(bundles, "aim")
    hosts.play(rng, 100, taught=([-0.3], [2]))
    hosts.follow(runtime, checks, bundles)
    assert hosts.live.stats().updates > 10
    assert hosts.live.save("python", experience=True)
    ours, theirs = saved_rows("saves"), saved_rows("python")
    assert ours.keys() == theirs.keys()
    for name, column in theirs.items():
        np.testing.assert_allclose(ours[name], column, atol=1e-6, err_msg=name)

    # First the save that C# wrote, then Python's, and then that one under a later bundle.
    for bundle, save in ("aim", None), ("aim", "python"), ("later", "python"):
        if save:
            shutil.rmtree("saves")
            shutil.copytree(save, "saves")
        hosts = BothHosts(bundles, bundle)
        assert hosts.live.stats().updates > 10
        hosts.pause(True)
        hosts.play(rng, 20)
        assert_same_decisions(hosts.follow(runtime, checks, bundles), hosts.decided)


# Unity makes errors of these warnings, and with WebAssembly SIMD its Emscripten announces SSE2.
ERRORS = "conditional-uninitialized", "missing-field-initializers", "parentheses", "switch"
WEBGL = "-msimd128", "-D__EMSCRIPTEN__", "-D__SSE2__", *(f"-Werror={each}" for each in ERRORS)


@pytest.mark.parametrize(
    ("define", "target"),
    [("UNITY_IOS", ["aarch64-ios"]), ("UNITY_WEBGL", ["wasm32-freestanding", *WEBGL])],
)
def test_ios_and_webgl_compile_the_source_into_the_game(package, define, target):
    sources = list(package.glob("Runtime/Binding/*.cs"))
    for symbols, is_internal in (define, True), (f"{define},UNITY_EDITOR", False):
        out = compile_assembly(
            Path("Binding.dll"), sources, flags=["-unsafe", f"-define:{symbols}"]
        )
        assert (b"__Internal" in out.read_bytes()) == is_internal
    for source in package.glob("Plugins/Source/*.c"):
        out = Path("out.o").resolve()
        zig("cc", "-target", *target, "-ffreestanding", "-O0", "-c", source, "-o", out)
