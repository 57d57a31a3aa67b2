"""Makes a learning bundle, fresh or from a trained run."""

import logging
from collections.abc import Collection
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from playsmith.config.auto import require_plain
from playsmith.config.run_settings import RunSettings
from playsmith.errors import PlaysmithError, suggest
from playsmith.evaluation.model_source import open_game
from playsmith.evaluation.saved_specs import specs_in
from playsmith.export.bundle import bundle_files
from playsmith.export.carried_weights import Shipped
from playsmith.export.upgrades import require_upgradable, upgrade_entries
from playsmith.results.folder import RunFolder
from playsmith.runner.behavior import Behavior
from playsmith.runner.warm_start import take_from_run
from playsmith.runtime.bundle import Bundle, is_harmless
from playsmith.settings.behavior import TrainerSettings
from playsmith.spec import BehaviorSpec
from playsmith.tools.adapting import adapting_behavior, adapting_settings
from playsmith.tools.bundle_output import require_free, write_bundle
from playsmith.tools.mlagents_run import ImportedRun, mlagents_specs

_log = logging.getLogger(__name__)
_AFTER_AUTO = "Train with auto, and then give only --from with that run."


def make_bundle(
    settings: RunSettings,
    out: Path,
    *,
    run: RunFolder | None = None,
    behavior: str | None = None,
    ask_game: bool = True,
    adapt: bool = False,
    force: bool = False,
    upgrades: Bundle | None = None,
) -> Bundle:
    """Write a bundle to `out`. Without `ask_game`, its spec is the one `run` was trained for.

    With `adapt`, `settings` are the run's own, and give way to those that adapt it.
    """
    require_free(out, force)
    require_plain(settings.blocks, "bundle", _AFTER_AUTO)  # before it waits for an editor
    seed, game = max(0, settings.env_settings.seed), settings.env_settings.env_path
    imported = mlagents_specs(run, ask_game) if run else {}
    trained = run.read_checkpoint()["behaviors"] if run and not imported else {}
    specs = imported | {name: BehaviorSpec.from_json(x["spec"]) for name, x in trained.items()}
    if ask_game:
        with open_game(settings) as environment:
            environment.match_saved_specs(lambda: specs_in(run.path) if run else {})
            environment.reset(seed, settings.lesson_values(0))
            specs = dict(environment.specs)
    name = _choose_behavior(behavior, specs)
    if run and imported:
        run = ImportedRun(run, name, specs[name])
    own = settings.for_behavior(name)
    require_plain([own], "bundle", _AFTER_AUTO)
    own = _with_constant_schedules(adapting_settings(own) if adapt else own)
    _require_bundleable(name, specs[name], own)
    if upgrades:
        require_upgradable(upgrades, name, specs[name])
    if own.algorithm.frozen_actor:
        made = adapting_behavior(name, specs[name], own, run, settings, ask_game)
    else:
        made = Behavior(name, specs[name], own, seed)
        if run:
            take_from_run(made, run, go_on=True)
    named = game if is_harmless(game) and not settings.env_settings.env_kwargs else None
    shipped = Shipped(specs[name], made.settings, made.trainer.save_learned())
    entries = upgrade_entries(upgrades, shipped, trained=bool(run)) if upgrades else []
    files = bundle_files(made.algorithm, made.trainer, asdict(made.settings), named, entries)
    return write_bundle(out, files)


def _choose_behavior(behavior: str | None, names: Collection[str]) -> str:
    if not names:
        raise PlaysmithError("The game has no agents when it starts. Add them in its __init__.")
    if behavior is None and len(names) > 1:
        raise PlaysmithError(f"A bundle is for one behavior. Add --behavior: {', '.join(names)}.")
    if behavior is not None and behavior not in names:
        raise PlaysmithError(f"There is no behavior {behavior!r}. {suggest(behavior, names)}")
    return behavior or next(iter(names))


def _require_bundleable(behavior: str, spec: BehaviorSpec, settings: TrainerSettings[Any]) -> None:
    sees = any(sensor.rank == 3 for sensor in spec.observations)
    sees &= not settings.algorithm.frozen_actor
    desktop_only = {
        f"trainer_type {settings.trainer_type}": not settings.algorithm.bundles,
        "vis_encode_type resnet": sees and settings.network_settings.vis_encode_type == "resnet",
        "behavioral_cloning": settings.behavioral_cloning,
        "self_play": settings.self_play,
        **{f"the reward signal {name}": True for name in settings.reward_signals.learned},
    }
    if found := [name for name, used in desktop_only.items() if used]:
        raise PlaysmithError(
            f"Behavior {behavior!r} uses {' and '.join(found)}, which a bundle cannot. Use --from "
            "alone, which adapts any run's actor, or give `playsmith bundle` a config without that."
        )


def _with_constant_schedules(settings: TrainerSettings[Any]) -> TrainerSettings[Any]:
    """Make schedules constant, since a game has no last step. Exploration has its own length."""
    hyper = settings.hyperparameters
    names = {field.name for field in fields(hyper)} - {"exploration_schedule"}
    ending = [n for n in sorted(names) if n.endswith("_schedule") and getattr(hyper, n) == "linear"]
    if ending:
        _log.info(f"A game never ends, so in the bundle these are constant: {', '.join(ending)}.")
    return replace(settings, hyperparameters=replace(hyper, **dict.fromkeys(ending, "constant")))
