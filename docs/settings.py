"""Writes settings.md and config.schema.json from the settings' classes and setting_advice.toml."""
# ruff: noqa: E501  A row of a Markdown table cannot be broken.

import json
import tomllib
from collections import defaultdict
from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path
from typing import Literal, get_args, get_origin

from playsmith.config.json_schema import documented_field, schema_text
from playsmith.config.run_settings import CheckpointSettings, DeviceSettings
from playsmith.settings import algorithm_table, behavior, game, hyperparameters, parameters

ADVICE_FILE = Path(__file__).with_name("setting_advice.toml")
ADVICE = tomllib.loads(ADVICE_FILE.read_text("utf-8"))
UNSET = {name: table.pop("unset", {}) for name, table in ADVICE.items()}
LIMITS = {"gt": "over {:g}", "ge": "from {:g}", "le": "to {:g}", "multiple_of": "in steps of {}"}
KINDS = {kind: entry.settings for kind, entry in algorithm_table.ALGORITHMS.items()}
SIGNALS = {each.name: get_args(each.type)[0] for each in fields(behavior.RewardSignals)}
# Keys that hold other keys. Each has a section of the page.
BLOCKS = {
    behavior.TrainerSettings: {
        *("network_settings", "reward_signals", "behavioral_cloning", "self_play", "evaluation")
    },
    behavior.NetworkSettings: {"memory"},
}


def inherited(tables, cls, key):
    found = (tables.get(base.__name__, {}).get(key) for base in cls.__mro__)
    return next(filter(None, found), None)


def missing(table, key, content):
    raise SystemExit(f"Add `{key}` under [{table}] in {ADVICE_FILE}: {content}.")


def allowed(field):
    if get_origin(field.type) is Literal:
        return ", ".join(f"`{choice}`" for choice in get_args(field.type))
    limits = field.metadata.get("limits", {})
    return " ".join(LIMITS[name].format(x) for name, x in limits.items() if x < 1e6)


def default(cls, field):
    """What a config that leaves the key out gets."""
    if other := field.metadata.get("follows"):
        return f"as `{other}`"
    unset = inherited(UNSET, cls, field.name)
    if field.default in (None, (), "") or is_dataclass(field.default):
        return unset or missing(f"{cls.__name__}.unset", field.name, "what happens without it")
    if unset and field.type in (int, float):  # reading the config works it out from other keys
        return unset
    return f"`{field.default if isinstance(field.default, str) else json.dumps(field.default)}`"


def entry(key, owners, among):
    """One key's part of the page. `owners` has its class and field, by each name that has it."""
    defaults, texts = defaultdict(list), defaultdict(list)
    for name, (cls, field) in owners.items():
        defaults[default(cls, field)].append(name)
        about = documented_field(cls, key).metadata["about"]
        advice = inherited(ADVICE, cls, key) or missing(cls.__name__, key, "when to change it")
        texts[f"{about}. {advice}"].append(name)
    cls, field = next(iter(owners.values()))
    given = (f"{x} ({', '.join(who)})" if len(defaults) > 1 else x for x, who in defaults.items())
    facts = [f"**Default:** {'; '.join(given)}."]
    facts += [f"**Allowed:** {allowed(field)}."] * bool(allowed(field))
    facts += [f"**Only for:** {', '.join(owners)}."] * (len(owners) < among)
    facts += ["**Playsmith's own.**"] * ("own" in documented_field(cls, key).metadata)
    paragraphs = [f"For {', '.join(who)}: " * (len(texts) > 1) + x for x, who in texts.items()]
    return "\n\n".join([f"#### `{key}`", " ".join(facts), *paragraphs])


def keys(*only, **classes):
    """Every key of a class, or of several that share a block of the config."""
    classes, owners = classes or {"": only[0]}, defaultdict(dict)
    for name, cls in classes.items():
        for field in fields(cls):
            if field.default is not MISSING and field.name not in BLOCKS.get(cls, ()):
                owners[field.name][name] = cls, field
    return "\n\n".join(entry(key, each, len(classes)) for key, each in owners.items())


def hyperparameter_keys(family):
    return keys(**{kind: cls for kind, cls in KINDS.items() if issubclass(cls, family)})


PAGE = f"""\
<!-- Written by settings.py. -->
# Settings

Every key of a config file: its default, what it does and when to change it. You may need none of
them, since [`playsmith train auto`](auto.md) chooses for you.
The values in the advice are rules of thumb, and not measurements.

A config is a YAML file in ML-Agents' layout. ML-Agents does not know what is marked + or
"Playsmith's own", and [Unity and ML-Agents](unity.md#differences) lists the other differences.

```yaml
default_settings:  # for every behavior
  max_steps: 1e6
behaviors:
  Runner:  # for the behavior of this name
    trainer_type: ppo
    hyperparameters: {{batch_size: 256, buffer_size: 4096}}
    network_settings:
      memory: {{memory_size: 64}}
env_settings:
  env_path: python:runner:Track
```

A flag beats a behavior's block, which beats `default_settings`. `playsmith check FILE --json`
prints every resolved value. A file may be UTF-8, UTF-16, UTF-32 or Windows ANSI, with any line
ends. It may hold up to 256 KiB, 32 levels and 100,000 values once aliases are expanded.

## In an editor

[config.schema.json](config.schema.json) is a JSON Schema of configs, with each key's meaning,
default and limits. `playsmith check --schema > playsmith.schema.json` writes the one of the version
that you have installed. An editor that uses the YAML language server, such as VS Code with Red
Hat's YAML extension, completes and checks a config that begins with the schema's path:

```text
# yaml-language-server: $schema=playsmith.schema.json
```

The schema knows only the usual spellings: `true` and not `yes`, `5000` and not `5,000`, and no
layout of ML-Agents 0.17 or older. Only `playsmith check` sees whether keys agree with each other.

## A behavior

These go under `default_settings`, or under a behavior's name. A *step* is one decision by one agent.

### `trainer_type`

**Default:** `ppo`. **Allowed:** {", ".join(f"`{kind}`" for kind in ["auto", *KINDS])}.

| Algorithm | Choose it when |
| --- | --- |
| `auto` + | In doubt. It [chooses the algorithm and its settings](auto.md), and keeps any key that you give |
| `ppo` | You choose settings yourself. It is steady, and cheap for each step, but needs many steps |
| `sac` | The game is slow. It learns from old steps again and again, so it needs fewer, and more computing |
| `dqn` + | The same, and every action is discrete |
| `poca` | Agents win or lose [as a group](teams.md#groups) |
| `adapt` + | A bundle is to [adapt a trained character](adapting.md). `bundle --from` chooses it for you |
| `cloning` + | A bundle is to [copy the player](imitation.md#teaching-in-the-game) |

### Length, checkpoints and guards

{keys(behavior.TrainerSettings)}

### `hyperparameters` of PPO and POCA

These algorithms play until a buffer is full, learn from it, and throw it away. The defaults of
Playsmith's own keys give ML-Agents' behaviour, but for `normalize_before_update`.

{hyperparameter_keys(hyperparameters.RolloutSettings)}

### `hyperparameters` of algorithms with a replay buffer

SAC, DQN, `adapt` and `cloning` keep their latest steps, and learn from random minibatches of them
as they play.

{hyperparameter_keys(hyperparameters.ReplaySettings)}

### `network_settings`

The size and kind of the actor's network, and of the critic's too. Entity lists go through
self-attention, 128 wide with 4 heads.

{keys(behavior.NetworkSettings)}

### `memory`

**Default:** none. This block, under `network_settings`, adds an LSTM after the dense layers. Add it
only if the agent must recall something that it can no longer see. It learns more slowly, so first
try putting that fact in the observations.

{keys(behavior.MemorySettings)}

### `reward_signals`

**Default:** `extrinsic` alone. If any are listed, only those count. `extrinsic: false` + takes an
inherited signal away.

| Signal | Pays for | Add it when |
| --- | --- | --- |
| `extrinsic` | What the game rewards | Nearly always |
| `curiosity` | Outcomes that surprise it | [The reward is never found](imitation.md#a-reward-that-is-never-found) |
| `rnd` | States that are new | The same, in a game whose random events would surprise it for ever |
| `gail` | Resembling recordings | It should [play as a person does](imitation.md#beside-ppo-sac-or-poca) |

Each is a block with these keys.

{keys(**SIGNALS)}

### `behavioral_cloning`

**Default:** none. With this block the policy also learns to copy recordings. Add it to get the agent
past a start at which random play earns nothing.

{keys(behavior.CloningSettings)}

### `self_play`

**Default:** none. With this block the agent [plays against its earlier selves](teams.md#self-play).
Add it when the game has rival teams, and you have no scripted opponent that is good enough.

{keys(behavior.SelfPlaySettings)}

### `evaluation`

**Default:** none, so the training reward picks [the best model](long-runs.md#the-best-model).
**Playsmith's own.** With this block a second copy of the game scores the policy. Add it for a fairer pick, or to stop early.

{keys(behavior.EvaluationSettings)}

## The run

These blocks go at the top level. Their keys are also flags of `train`, with dashes, but for
`share_policy` and `editor_port`. The top level also takes `debug` (`false`; with `true`, errors show
their tracebacks), [`sweep`](long-runs.md#sweeps) + and
[`environment_parameters`](teams.md#environment-parameters).

### `env_settings`

{keys(game.EnvSettings)}

### `engine_settings`

For Unity. Godot takes `time_scale` and `no_graphics` too.

{keys(game.EngineSettings)}

### `checkpoint_settings`

{keys(CheckpointSettings)}

### `torch_settings`

The name is ML-Agents'. Playsmith does not use PyTorch.

{keys(DeviceSettings)}

## A lesson

### `completion_criteria`

When [a lesson of a curriculum](teams.md#environment-parameters) ends.

{keys(parameters.Criteria)}
"""

if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(PAGE, "utf-8")
    Path(__file__).with_name("config.schema.json").write_text(schema_text() + "\n")
