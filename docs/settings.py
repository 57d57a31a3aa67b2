"""Writes settings.md and config.schema.json from the classes that configs are checked against."""

import json
from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path
from typing import Literal, get_args, get_origin

from playsmith.config.json_schema import documented_field, schema_text
from playsmith.config.run_settings import CheckpointSettings, DeviceSettings
from playsmith.settings import algorithm_table, behavior, game, hyperparameters, parameters

LIMITS = {"gt": "over {:g}", "ge": "from {:g}", "le": "to {:g}", "multiple_of": "in steps of {}"}


def allowed(field):
    if get_origin(field.type) is Literal:
        return ", ".join(f"`{choice}`" for choice in get_args(field.type))
    limits = field.metadata.get("limits", {})
    return " ".join(LIMITS[name].format(x) for name, x in limits.items() if x < 1e6)


def default(field):
    if field is None:
        return "n/a"
    if field.default in (None, (), "") or is_dataclass(field.default):
        return ""
    return f"`{field.default}`" if isinstance(field.default, str) else json.dumps(field.default)


def table(*only, **classes):
    """With several classes, a column of defaults for each."""
    classes = classes or {"Default": only[0]}
    known = [{field.name: field for field in fields(cls)} for cls in classes.values()]
    lines = [["Key", *classes, "Allowed", "Meaning"], ["---"] * (len(classes) + 3)]
    for name, field in {name: field for each in known for name, field in each.items()}.items():
        if field.default is MISSING:
            continue
        told = next(filter(None, (documented_field(c, name) for c in classes.values()))).metadata
        defaults = (default(each.get(name)) for each in known)
        lines.append(
            [f"`{name}`" + " +" * ("own" in told), *defaults, allowed(field), told["about"]]
        )
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def hyperparameter_table(family):
    """The keys of every algorithm in this family. Those with the same settings share a column."""
    classes = dict.fromkeys(cls for cls in KINDS.values() if issubclass(cls, family))
    return table(**{", ".join(k for k in KINDS if KINDS[k] is cls): cls for cls in classes})


KINDS = {kind: entry.settings for kind, entry in algorithm_table.ALGORITHMS.items()}
SIGNALS = {each.name: get_args(each.type)[0] for each in fields(behavior.RewardSignals)}
PAGE = f"""\
<!-- Written by settings.py. -->
# Settings

A config is ML-Agents' YAML. Keys marked + are Playsmith's own, and so are the trainer types
`dqn` and `cloning`. [Coming from ML-Agents](unity.md#differences) lists the differences.

```yaml
default_settings:
  max_steps: 1e6
behaviors:
  Runner:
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

`trainer_type` is one of {", ".join(f"`{kind}`" for kind in KINDS)}, and `ppo` unless set.
`cloning` is for a [teaching bundle](imitation.md#teaching-in-the-game).
A step is one decision by one agent.

{table(behavior.TrainerSettings)}

### `hyperparameters` of on-policy algorithms

The defaults of Playsmith's own keys give ML-Agents' behaviour, but for `normalize_before_update`.

{hyperparameter_table(hyperparameters.RolloutSettings)}

### `hyperparameters` of algorithms with a replay buffer

{hyperparameter_table(hyperparameters.ReplaySettings)}

### `network_settings`

{table(behavior.NetworkSettings)}

Under `memory`:

{table(behavior.MemorySettings)}

Entity lists go through self-attention, 128 wide with 4 heads.

### `reward_signals`

{table(behavior.RewardSignals)}

`extrinsic: false` + takes an inherited signal away. Under each:

{table(**SIGNALS)}

### `behavioral_cloning`

{table(behavior.CloningSettings)}

### `self_play`

{table(behavior.SelfPlaySettings)}

### `evaluation`

{table(behavior.EvaluationSettings)}

## The run

The keys of these sections are also flags of `train`, with dashes, but for `share_policy` and
`editor_port`. The top level also takes `debug`,
[`sweep`](long-runs.md#sweeps) + and [`environment_parameters`](teams.md#environment-parameters).

### `env_settings`

{table(game.EnvSettings)}

### `engine_settings`

For Unity.

{table(game.EngineSettings)}

### `checkpoint_settings`

{table(CheckpointSettings)}

### `torch_settings`

{table(DeviceSettings)}

## `completion_criteria`

Of a [lesson](teams.md#environment-parameters).

{table(parameters.Criteria)}
"""

if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(PAGE, "utf-8")
    Path(__file__).with_name("config.schema.json").write_text(schema_text() + "\n")
