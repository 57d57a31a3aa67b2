"""Reading a config file: its encodings, spellings, layers and mistakes."""

from pathlib import Path

import pytest

from playsmith import PlaysmithError
from playsmith.config import PRESETS, load_config
from playsmith.config.yaml_file import dump_yaml

CLEAN = """\
# Réglages
behaviors:
  Héros:
    hyperparameters:
      batch_size: 64
      learning_rate: 0.0003
    network_settings:
      normalize: true
    max_steps: 5000000
"""


def read(content, **flags):
    Path("game.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
    return load_config("game.yaml", **flags)


@pytest.mark.parametrize(
    "variant",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.encode("utf-16-le"),
        CLEAN.encode("utf-32"),
        f"\ufeff{CLEAN}".encode("utf-16-be"),
        f"\ufeff{CLEAN}".encode("utf-32-be"),
        CLEAN.encode("cp1252"),
        CLEAN.encode("cp1252") + "# 敵、味方\n".encode("shift_jis"),
        CLEAN + "\x1a",
        CLEAN + "\0" * 500,
        *((CLEAN + "\0" * 500).encode(each) for each in ["cp1252", "utf-16-le", "utf-16-be"]),
        CLEAN.encode("cp1252") + b"#" * 4000 + b"\0" * 300,
        f"---\n{CLEAN}---\n",
        f"```yaml\n{CLEAN}```\n",
        CLEAN.replace("  ", "\xa0\xa0"),
        *(
            CLEAN.replace("5000000", n)
            for n in ["5e6", "5.0e6", "'5E+06'", "5_000_000", "5,000,000"]
        ),
        *(CLEAN.replace("0.0003", x) for x in ["3e-4", "3.0E-4", "'0.0003'", ".0003"]),
        *(CLEAN.replace("true", word) for word in ["True", "yes", "ON"]),
        CLEAN + "    trainer_type: PPO\n    time_horizon:\n",
    ],
    ids=lambda variant: "",
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(variant):
    settings = read(variant)
    assert settings == read(CLEAN)
    assert settings.behaviors["Héros"].max_steps == 5_000_000


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("padding", ["", "debug: false\n# " + "a comment " * 120], ids=len)
def test_a_name_is_never_read_in_another_encoding(encoding, padding):
    names = ["É", "Niño", "¡Olé", "cœur", "Größe", "5€"]
    if encoding != "cp1252":
        names += ["敵", "적", "Герой", "Łódź", "→ ✓", "🙂"]
    for name in names:
        settings = read(f"behaviors: {{{name}: {{}}}}\n{padding}".encode(encoding))
        assert list(settings.behaviors) == [name]


def test_an_end_of_file_mark_does_not_decide_the_encoding():
    assert list(read("behaviors: {É: {}}\n\x1a".encode("cp1252")).behaviors) == ["É"]


def test_the_whole_of_a_long_file_decides_its_encoding():
    assert read((f"# {'-' * 250_000}\n{CLEAN}").encode("cp1252")) == read(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("batch_size", "batchsize", "line 5: unknown key 'batchsize'. Did you mean 'batch_size'"),
        ("behaviors", "behaviours", "line 2: unknown key 'behaviours'. Did you mean 'behaviors'"),
        ("max_steps", "batch_size", "line 9: batch_size .* goes under `hyperparameters`"),
        ("batch_size", "max_step", "line 5: .* 'max_steps', under a behavior's name"),
        (
            "batch_size",
            "tau",
            "line 5: tau is a setting of sac, dqn and adapt, and trainer_type is ppo",
        ),
        ("max_steps: 5000000", 'init_path: "C:\\new\\a.pt"', "line 9: .* Windows path"),
        ("64", "0", "line 5: batch_size must be at least 1, not 0"),
        ("64", "6.5", "line 5: batch_size must be a whole number, not 6.5"),
        ("64", "true", "line 5: batch_size must be a whole number"),
        ("0.0003", "-1e-3", "line 6: learning_rate must be more than 0"),
        ("0.0003", ".nan", "line 6: learning_rate must be a finite number"),
        ("0.0003", "0,0003", "line 6: .* Write decimals with a point"),
        ("true", "maybe", "line 8: normalize must be true or false"),
        (
            "normalize: true",
            "memory: {memory_size: 7}",
            "line 8: memory_size must be a multiple of 2",
        ),
        ("normalize: true", "memory: {sequence_length: 65}", r"line 8: .* batch_size \(64\)"),
        ("normalize: true", "normalize:true", "line 7: network_settings must hold `key: value`"),
        ("max_steps: 5000000", "trainer_type: pop", "line 9: trainer_type cannot be 'pop'.*ppo"),
        ("      batch", "\tbatch", "line 5: .* replace it with spaces"),
        ("      learning", "       learning", "line 6: not valid YAML"),
        ("    max_steps", "<<<<<<< HEAD\n    max_steps", "line 9: .* merge conflict"),
        ("64", '"C:\\games\\new"', "line 5: .* Windows path"),
        ("64", "!!python/object/apply:os.getcwd {}", "line 5: batch_size must be a whole number"),
        ("64", "&a !!python/object/apply:list [*a]", "line 5: blocks are nested more than 32"),
        ("64", "\x07", "line 5: this is not plain text"),
        ("64", "[" * 100, "line 5: blocks are nested more than 32"),
        ("64", "&a [*a]", "line 5: blocks are nested more than 32"),
    ],
)
def test_a_mistake_gets_its_file_line_and_fix(old, new, message):
    with pytest.raises(PlaysmithError, match=f"^game.yaml, {message}"):
        read(CLEAN.replace(old, new))


def test_huge_files_and_alias_bombs_are_refused():
    with pytest.raises(PlaysmithError, match="too large"):
        read("#" * 300_000)
    levels = [f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 9)}]" for n in range(1, 12)]
    with pytest.raises(PlaysmithError, match="aliases expand"):
        read("\n".join(["k0: &k0 1", *levels]))


LAYERED = """\
default_settings:
  hyperparameters: &rates
    learning_rate: 0.1
    learning_rate_schedule: constant
    beta: 0.2
  max_steps: 7
behaviors:
  A:
    hyperparameters: {beta: 0.3, epsilon_schedule: linear}
  B:
    hyperparameters: {<<: *rates, beta: 0.4}
env_settings: {seed: 1, num_envs: 2}
"""


def test_flags_beat_a_behavior_which_beats_the_defaults():
    settings = read(LAYERED, seed=5, num_envs=None, max_steps=9)
    hypers = [settings.for_behavior(name).hyperparameters for name in "ABC"]
    assert [(h.learning_rate, h.beta) for h in hypers] == [(0.1, 0.3), (0.1, 0.4), (0.1, 0.2)]
    assert (hypers[0].beta_schedule, hypers[0].epsilon_schedule) == ("constant", "linear")
    assert {settings.for_behavior(name).max_steps for name in "ABC"} == {9}
    assert (settings.env_settings.seed, settings.env_settings.num_envs) == (5, 2)


@pytest.mark.parametrize("name", [*PRESETS, None])
def test_saved_settings_read_back_the_same(name):
    settings = load_config(name) if name else read(LAYERED)
    assert read(dump_yaml(settings.to_json())) == settings


def test_a_behavior_without_settings_is_told_its_nearest_name():
    with pytest.raises(PlaysmithError, match="Rename 'Héros' to 'Heros'"):
        read(CLEAN).for_behavior("Heros")
    with pytest.raises(PlaysmithError, match="encode their accents differently"):
        read(CLEAN).for_behavior("He\u0301ros")


def test_an_unknown_config_is_told_the_presets():
    with pytest.raises(PlaysmithError, match=r"Did you mean 'hallway'\? The presets are .*ball"):
        load_config("halway")


@pytest.mark.parametrize("content", ["", "\r\n", "# behaviors:\n", "".encode("utf-16")])
def test_a_file_with_no_settings_is_warned_of(content, caplog):
    assert read(content) == load_config(None)
    assert "game.yaml has no settings" in caplog.text


def test_a_key_given_twice_takes_the_last_and_names_both_lines(caplog):
    twice = CLEAN.replace("    hyperparameters:", "    max_steps: oops\n    hyperparameters:")
    assert read(twice) == read(CLEAN)
    (warning,) = caplog.messages
    assert warning.startswith("game.yaml, line 10: max_steps is already set on line 4.")


def test_a_block_given_twice_is_replaced_whole_and_warned_of_once(caplog):
    settings = read(
        "behaviors:\n  A: &a\n    hyperparameters: {beta: 0.5}\n"
        "    hyperparameters: {epsilon: 0.1}\n  B: *a\n"
    )
    assert len(caplog.messages) == 1
    assert settings == read(
        "behaviors: {A: &a {hyperparameters: {epsilon: 0.1}}, B: *a}",
    )


TAGGED = """\
behaviors: !!python/object/apply:collections.defaultdict
  args: [!!python/name:trainers.settings.TrainerSettings '']
  dictitems:
    A: !!python/object:trainers.settings.TrainerSettings
      trainer_type: !!python/object/apply:builtins.getattr
      - !!python/name:trainers.settings.TrainerType ''
      - SAC
      hyperparameters:
        learning_rate_schedule: !!python/object/apply:trainers.settings.ScheduleType
        - linear
      reward_signals:
        ? !!python/object/apply:trainers.settings.RewardSignalType [extrinsic]
        : {gamma: !!python/float 0.5}
      init_path: !!python/none None
      max_steps: !!python/long 70
environment_parameters: !!python/object/apply:collections.defaultdict [!!python/name:dict '']
env_settings:
  env_args: !!python/tuple [!!python/unicode a, b]
checkpoint_settings:
  run_id: !!python/object/apply:os.mkdir [made]
"""
UNTAGGED = """\
behaviors:
  A:
    trainer_type: sac
    hyperparameters: {learning_rate_schedule: linear}
    reward_signals: {extrinsic: {gamma: 0.5}}
    max_steps: 70
env_settings: {env_args: [a, b]}
checkpoint_settings: {run_id: made}
"""


def test_python_tags_are_read_as_data_and_construct_nothing():
    assert read(TAGGED) == read(UNTAGGED)
    assert not Path("made").exists()
