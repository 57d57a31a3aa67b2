"""Plants faults in the maths, one at a time, and shows that a test catches each.

    python benchmarks/planted_faults.py [part of a fault's name ...]

Each goes into a temporary copy of the source. Its test must pass without it, and fail an assertion
with it: a crash would show only that the fault was badly planted. The exit status is 1 otherwise.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from harness import HERE, table


class Fault(NamedTuple):
    name: str
    file: str  # under src/playsmith
    right: str  # which must stand there exactly once
    wrong: str
    test: str  # under tests


LEARNED_RETURN = (
    "runner/test_probes.py::test_a_learned_reward_has_a_return_of_its_own_and_joins_the_advantage"
)
DISCRIMINATOR = "algorithms/test_reward_models.py::test_the_discriminator_follows_its_formula"
PPO_UPDATE = "algorithms/test_algorithms.py::test_a_ppo_update_follows_its_formula"
FAULTS = [
    Fault(
        "curiosity's reward zeroed",
        "trainers/learned_rewards.py",
        "[rows] = values",
        '[rows] = values * (name != "curiosity")',
        f"{LEARNED_RETURN}[curiosity]",
    ),
    Fault(
        "RND's reward zeroed",
        "trainers/learned_rewards.py",
        "[rows] = values",
        '[rows] = values * (name != "rnd")',
        f"{LEARNED_RETURN}[rnd]",
    ),
    Fault(
        "curiosity's inverse loss dropped",
        "algorithms/rewards/curiosity.py",
        " + _INVERSE_WEIGHT * inverse",
        "",
        "algorithms/test_reward_models.py::test_curiosity_and_rnd_each_learn_from_a_loss_of_their_own",
    ),
    Fault(
        "POCA's baseline replaced by its value",
        "trainers/group_critic.py",
        "value, baseline, groups.returns",
        "value, value, groups.returns",
        "runner/test_probes.py::test_poca_compares_a_return_with_the_baseline_and_not_the_value",
    ),
    Fault(
        "SAC without a target network",
        "algorithms/sac.py",
        "        valid, actions = inputs",
        "        target = model.critic\n        valid, actions = inputs",
        "algorithms/test_algorithms.py::test_a_sac_update_follows_its_formula[hybrid]",
    ),
    Fault(
        "SAC ignoring intrinsic rewards",
        "trainers/off_policy.py",
        "if name in rewards:",
        "if False:",
        "runner/test_probes.py::test_sac_learns_from_learned_rewards_too",
    ),
    Fault(
        "the off-policy normaliser never updated",
        "trainers/off_policy.py",
        "if learned.normalizer:",
        "if False:",
        "runner/test_probes.py::test_a_replay_learner_s_normaliser_keeps_up_with_the_game[sac]",
    ),
    Fault(
        "joint_ratio ignored",
        "algorithms/ppo.py",
        "joint=self.hyper.joint_ratio",
        "joint=False",
        f"{PPO_UPDATE}[shared-joint]",
    ),
    Fault(
        "max_grad_norm ignored",
        "algorithms/base.py",
        "self.hyper.max_grad_norm",
        "None",
        f"{PPO_UPDATE}[separate]",
    ),
    Fault(
        "time_horizon ignored",
        "trainers/on_policy.py",
        "horizon=self._horizon",
        "horizon=10**9",
        "runner/test_probes.py::test_a_return_bootstraps_at_the_time_horizon[5]",
    ),
    Fault(
        "init_sigma ignored",
        "algorithms/ppo.py",
        "self.hyper.init_sigma",
        "1.0",
        "algorithms/test_algorithms.py::test_the_first_spread_and_temperatures_are_those_asked_for",
    ),
    Fault(
        "the epsilon schedule ignored",
        "settings/hyperparameters.py",
        "anneal(self.epsilon_schedule,",
        'anneal("constant",',
        "runner/test_probes.py::test_only_the_schedule_that_is_linear_falls[epsilon-0.3-0.1]",
    ),
    Fault(
        "GAIL's penalty dropped",
        "algorithms/rewards/gail.py",
        " + PENALTY_WEIGHT * penalty",
        "",
        f"{DISCRIMINATOR}[actions]",
    ),
    Fault(
        "VAIL's term dropped",
        "algorithms/rewards/gail.py",
        "total += jax.lax.stop_gradient(multiplier) * kl",
        "pass",
        f"{DISCRIMINATOR}[vail]",
    ),
    Fault(
        "cloning never annealed",
        "settings/behavior.py",
        '"linear" if self.steps else "constant"',
        '"constant"',
        "runner/test_probes.py::test_cloning_fades_over_its_steps_and_then_stops",
    ),
    Fault(
        "an opponent's memory not reset",
        "runner/self_play.py",
        "self.runner.episodes.end(terminals)",
        "pass",
        "runner/test_probes.py::test_an_opponent_begins_each_episode_with_a_blank_memory",
    ),
    Fault(
        "truncated games rated",
        "runner/self_play.py",
        " & ~terminals.truncated",
        "",
        "runner/test_probes.py::test_only_a_game_that_was_played_out_is_rated[True]",
    ),
    Fault(
        "lesson smoothing skipped",
        "runner/curriculum.py",
        "if criteria.signal_smoothing:",
        "if False:",
        "runner/test_probes.py::test_smoothing_keeps_a_quarter_of_the_previous_measure",
    ),
]


def planted(fault, source):
    text = (source / fault.file).read_text("utf-8")
    if (count := text.count(fault.right)) != 1:
        sys.exit(
            f"Cannot plant {fault.name!r}: {fault.file} holds {fault.right!r} {count} times, and "
            "must hold it once. Bring that line of FAULTS up to date."
        )
    return text.replace(fault.right, fault.wrong)


def outcomes(copy, tests):
    """By test: `passes`, `fails` for a failed assertion, or else what went wrong."""
    report = copy / "report.xml"
    report.unlink(missing_ok=True)
    # With no bytecode, a file that is put back within a second cannot be taken for its mutant.
    environment = os.environ | {"PYTHONPATH": str(copy / "src"), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [
        sys.executable,
        "-m",
        "pytest",
        f"--junitxml={report}",
        *(f"tests/{t}" for t in tests),
    ]
    done = subprocess.run(command, cwd=copy, env=environment, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        sys.exit(f"pytest could not run {tests}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    results = {}
    for case in ElementTree.parse(report).iter("testcase"):
        messages = [each.get("message") for each in case]
        result = messages[0].splitlines()[0] if messages else "passes"
        failed = result.startswith(("assert", "AssertionError"))
        results[case.get("name")] = "fails" if failed else result
    return {test: results[test.partition("::")[2]] for test in tests}


def main(wanted):
    faults = [each for each in FAULTS if not wanted or any(part in each.name for part in wanted)]
    if not faults:
        sys.exit(f"No fault is named so. They are: {', '.join(each.name for each in FAULTS)}.")
    with tempfile.TemporaryDirectory() as folder:
        copy, rows = Path(folder), []
        for part in "src", "tests":
            shutil.copytree(
                HERE.parent / part, copy / part, ignore=shutil.ignore_patterns("__pycache__")
            )
        shutil.copy(HERE.parent / "pyproject.toml", copy)
        source = copy / "src/playsmith"
        texts = [planted(fault, source) for fault in faults]
        without = outcomes(copy, [fault.test for fault in faults])
        for fault, text in zip(faults, texts, strict=True):
            path = source / fault.file
            original = path.read_bytes()
            path.write_text(text, "utf-8")
            result = outcomes(copy, [fault.test])[fault.test]
            path.write_bytes(original)
            rows.append([fault.name, f"`{fault.test}`", without[fault.test], result])
            print(f"{fault.name}: {result}", file=sys.stderr)
    table(["Fault", "Test", "Without it", "With it"], rows)
    caught = sum(row[2:] == ["passes", "fails"] for row in rows)
    print(f"\n{caught} of {len(rows)} are caught.")
    return caught < len(rows)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
