"""The spellings that the first release took, and the help and completion of each command."""

import shlex
from pathlib import Path

import pytest
from helpers import python

import playsmith
from playsmith.cli import build_parser, main

# A flag that takes a value ends with `=`.
GAME = """env= base-port= timeout-wait= num-areas= listen-address= image-order= width= height=
    quality-level= time-scale= target-frame-rate= capture-frame-rate= no-graphics
    no-graphics-monitor env-args="""
RELEASED = {
    "train": f"""{GAME} max-lifetime-restarts= restarts-rate-limit-n= restarts-rate-limit-period-s=
        run-id= results-dir= max-steps= num-envs= workers= ray= max-minutes= checkpoint-seconds=
        seed= initialize-from= resume force inference deterministic device= torch-device= load train
        torch tensorflow json debug""",
    "eval m": f"{GAME} seed= deterministic episodes= against= json debug",
    "check": f"{GAME} json debug",
    "inspect f": "json debug",
    "watch m": f"{GAME} seed= deterministic gif= steps= debug",
    "record --out o": f"{GAME} out= episodes= behavior= seed= deterministic show json debug",
    "clone d --out o": "out= config= seed= device= force json debug",
    "bundle --out o": f"{GAME} out= from= behavior= seed= force json debug",
    "live b": "env= steps= seed= eval-every= eval-episodes= json debug",
    "report r": "out= no-clip json debug",
    "sweep c": f"""{GAME} trials= run-id= results-dir= max-steps= seed= workers= ray= resume json
        debug""",
}
NAMES = [command.split()[0] for command in RELEASED]


def parse(line, parser=None):
    return vars((parser or build_parser()).parse_args(shlex.split(line)))


@pytest.mark.parametrize("command", RELEASED)
def test_every_released_flag_works_and_so_does_each_prefix_that_was_unique(command):
    flags, parser = RELEASED[command].split(), build_parser()
    for flag in flags:
        name, value = flag.rstrip("="), " 7" * flag.endswith("=")
        whole = parse(f"{command} --{name}{value}", parser)
        assert whole != parse(command, parser), flag
        if value:
            assert parse(f"{command} --{name}=7", parser) == whole
        for prefix in (name[:length] for length in range(1, len(name))):
            if [each for each in [*flags, "help"] if each.startswith(prefix)] == [flag]:
                assert parse(f"{command} --{prefix}{value}", parser) == whole, prefix


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("train --max-st 5 --resume ball", {"config": "ball", "max_steps": "5", "resume": True}),
        ("train --seed -1 --target-frame-rate=-1", {"seed": "-1", "target_frame_rate": "-1"}),
        ("train --seed 1 --force --seed 2 --force", {"seed": "2", "force": True}),
        ("train --device cuda --torch-device cpu", {"device": "cpu"}),
        ("train --env-args -a 1 --seed 3 b", {"env_args": ["-a", "1", "--seed", "3", "b"]}),
        ("train --env-args --help --json", {"env_args": ["--help", "--json"], "json": False}),
        ("train ball --env-args", {"env_args": [], "config": "ball"}),
        ("train -- -odd.yaml", {"config": "-odd.yaml"}),
        ("train", {"config": None, "resume": None, "env_args": None, "seed": None}),
        *((f"eval m --episodes {n}", {"episodes": 5000}) for n in ["5,000", "5e3", "5_000"]),
        ("eval m", {"episodes": 100, "seed": 0}),
        ("watch m --seed 0", {"steps": None, "seed": 0}),
        ("record --out o", {"model": "heuristic", "episodes": 20, "seed": None}),
        ("clone --out o a b", {"demos": ["a", "b"], "out": Path("o"), "seed": 0}),
        ("bundle --out o --from r", {"source": Path("r"), "seed": None}),
        ("live b", {"steps": 100_000, "eval_every": 5000, "eval_episodes": 10, "seed": 0}),
        ("sweep c", {"trials": 30}),
    ],
)
def test_a_released_spelling_keeps_its_meaning(line, expected):
    parsed = parse(line)
    assert {key: parsed[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "required: COMMAND. See `playsmith --help`."),
        ("trian", "invalid choice: 'trian'"),
        ("train --max 5", "ambiguous option: --max could match"),
        ("train --seed", "--seed: expected one argument. See `playsmith train --help`."),
        ("record", "required: --out"),
        ("watch m --json", "unrecognized arguments: --json"),
        ("eval m --episodes 0", "whole number of at least 1, not 0"),
        ("eval m --episodes 1,5", "whole number of at least 1, not 1,5"),
        ("eval m --seed -1", "whole number of at least 0, not -1"),
    ],
)
def test_a_usage_mistake_is_one_message_and_status_2(cli, line, message):
    status, out, err = cli(*line.split())
    assert (status, out, err.count("\n"), message in err) == (2, "", 1, True)


@pytest.fixture
def printed(capsys):
    """What a command prints before it exits by itself with status 0."""

    def run(*arguments):
        with pytest.raises(SystemExit, match=r"^0$"):
            main(arguments)
        return capsys.readouterr().out

    return run


def test_version_and_help_and_that_hidden_flags_stay_hidden(printed):
    assert printed("--version") == f"playsmith {playsmith.__version__}\n"
    assert all(name in printed("-h") for name in NAMES)
    assert not {"--load", "--train", "--torch", "--tensorflow"} & {*printed("train", "-h").split()}


@pytest.mark.parametrize("name", NAMES)
def test_the_examples_in_a_command_s_help_parse(printed, name):
    examples = printed(name, "--help").partition("\nexamples:\n")[2].splitlines()
    assert len(examples) >= 2
    for example in examples:
        assert example.startswith(f"  playsmith {name} ")
        parse(example.removeprefix("  playsmith").partition(">")[0])


@pytest.mark.parametrize(
    ("line", "expected"),
    [("playsmith re", {"record", "report"}), ("playsmith train --lo", set())],
)
def test_a_shell_gets_completions(line, expected, monkeypatch):
    asked = {"_ARGCOMPLETE": 1, "COMP_LINE": line, "COMP_POINT": len(line)}
    for name, value in (asked | {"_ARGCOMPLETE_STDOUT_FILENAME": "words"}).items():
        monkeypatch.setenv(name, str(value))
    with python("-m", "playsmith") as process:
        process.communicate()
    assert set(Path("words").read_text().split()) == expected
