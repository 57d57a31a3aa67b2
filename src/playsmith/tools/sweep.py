"""An Optuna search over settings. Each trial trains in a worker, and only scores come back."""

import json
import logging
import statistics
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import replace
from queue import SimpleQueue
from typing import Any

from playsmith.config import load_config
from playsmith.config.run_settings import RunSettings
from playsmith.config.sweep_ranges import behavior_blocks, with_values
from playsmith.config.yaml_file import dump_yaml
from playsmith.envs import remote
from playsmith.envs.opening import is_editor
from playsmith.errors import PlaysmithError
from playsmith.results.folder import RunFolder
from playsmith.settings.behavior import TrainerSettings
from playsmith.storage import is_used, user_path, write_atomically

_log = logging.getLogger(__name__)
_EVALUATIONS = 5  # evaluations in a trial, unless the config has its own


class _TrialWorker:
    """Runs trials in a worker process, in a thread that waits after each evaluation."""

    def begin(self, config: dict[str, Any]) -> None:
        self._scores: SimpleQueue[float | Exception | None] = SimpleQueue()
        self._go_on: SimpleQueue[bool] = SimpleQueue()
        threading.Thread(target=self._train, args=[config], daemon=True).start()

    def next_score(self, go_on: bool) -> float | None:
        """Let the trial go on, or end it. Returns its next score, or None once it has ended."""
        self._go_on.put(go_on)
        if isinstance(sent := self._scores.get(), Exception):
            raise sent
        return sent

    def close(self) -> None:
        pass

    def _train(self, config: dict[str, Any]) -> None:
        from playsmith.runner.start import run_training

        def report(scores: dict[str, float]) -> None:
            self._scores.put(statistics.fmean(scores.values()))
            if not self._go_on.get():
                raise KeyboardInterrupt

        try:
            self._go_on.get()
            with tempfile.TemporaryDirectory() as folder:
                run_training(load_config(config, results_dir=folder), None, None, on_scores=report)
            self._scores.put(None)
        except Exception as error:
            self._scores.put(error)


def sweep(settings: RunSettings, trials: int) -> dict[str, Any]:
    """Search until the study has so many trials, and write the best one's config."""
    try:
        import optuna
        from optuna.storages import journal as journals
    except ImportError:
        raise PlaysmithError("A sweep needs Optuna. Run `pip install optuna`.") from None
    flags, env = settings.checkpoint_settings, settings.env_settings
    base = _base_config(settings)
    space = {key: _distribution(base, key, given) for key, given in settings.sweep.items()}
    folder = RunFolder(user_path(flags.results_dir) / flags.run_id)
    journal, best = folder.path / "sweep.log", folder.path / "best.yaml"
    if is_used(folder.path) and not (flags.resume and journal.exists()):
        hint = "Add --resume to go on with its sweep, or choose" if journal.exists() else "Choose"
        raise PlaysmithError(f"{folder.path} is not empty. {hint} another --run-id.")

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    states = optuna.trial.TrialState
    with folder.lock():
        if flags.resume and not journal.exists():
            _log.warning(f"There is no sweep in {folder.path} to resume, so a new one begins.")
        folder.path.mkdir(exist_ok=True)
        journal.with_suffix(".log.lock").unlink(missing_ok=True)  # left by a sweep that was killed
        lock = journals.JournalFileOpenLock(str(journal))  # the default needs symbolic links
        storage = journals.JournalStorage(journals.JournalFileBackend(str(journal), lock))
        if optuna.get_all_study_names(storage):
            earlier = optuna.load_study(study_name="sweep", storage=storage).trials
            _require_same_space(space, earlier, folder)
        study = optuna.create_study(
            storage=storage,
            study_name="sweep",
            direction="maximize",
            load_if_exists=True,
            pruner=optuna.pruners.MedianPruner(n_startup_trials=4, n_warmup_steps=1),
        )
        seed = (max(0, env.seed) + len(study.trials)) % 2**31
        study.sampler = optuna.samplers.TPESampler(seed=seed)
        for unfinished in study.get_trials(states=[states.RUNNING]):
            study.tell(unfinished.number, state=states.FAIL)
        done = len(study.get_trials(states=[states.COMPLETE, states.PRUNED]))
        if done >= trials:
            _log.warning(f"The sweep already has {done} trials. For more, raise --trials.")
        _Search(study, states, base, space).run(trials - done, max(1, env.workers), env.ray)
        if not study.get_trials(states=[states.COMPLETE]):
            raise PlaysmithError("No trial reached an evaluation. The warnings above say why.")
        chosen = with_values(settings.to_json(), study.best_params)
        chosen["env_settings"] |= {"workers": 0, "ray": None}
        chosen["checkpoint_settings"] |= {"run_id": f"{flags.run_id}-best", "resume": False}
        write_atomically(best, dump_yaml(chosen).encode())
    return {"config": best, "score": study.best_value, "values": study.best_params}


def _base_config(settings: RunSettings) -> dict[str, Any]:
    """The config that every trial starts from."""
    flags, env = settings.checkpoint_settings, settings.env_settings
    if not settings.sweep:
        raise PlaysmithError(
            "The config has no `sweep` block. Add one, with lines such as "
            "`hyperparameters.learning_rate: {min: 1e-4, max: 1e-2, log: true}`."
        )
    if is_editor(env.env_path):
        raise PlaysmithError(
            "A sweep starts its own games, so it cannot use an editor. Give a game as --env."
        )
    alone = replace(env, workers=0, ray=None, seed=max(0, env.seed))
    base = replace(settings, env_settings=alone).to_json()
    base["checkpoint_settings"] |= {"resume": False}
    # A trial has a results_dir of its own, in which a run's id would find nothing.
    if (
        flags.initialize_from
        and (run := user_path(flags.results_dir) / flags.initialize_from).exists()
    ):
        base["checkpoint_settings"]["initialize_from"] = str(run.resolve())
    for block in behavior_blocks(base):
        # A block of auto's has only the keys that were given.
        interval = max(1, (block.get("max_steps") or TrainerSettings.max_steps) // _EVALUATIONS)
        block["evaluation"] = block.get("evaluation") or {"interval": interval}
    return base


def _distribution(base: dict[str, Any], key: str, given: Any) -> Any:
    """Optuna's form of a line of the `sweep` block. Each choice or end must be a valid setting."""
    from optuna import distributions

    values = given if isinstance(given, tuple) else (given["min"], given["max"])
    try:
        loaded = [load_config(with_values(base, {key: value})) for value in values]
    except PlaysmithError as error:
        raise PlaysmithError(f"In the sweep's {key}: {error}") from None
    if isinstance(given, tuple):
        return distributions.CategoricalDistribution(given)
    # The value as the settings hold it tells whether it is a whole number.
    setting: Any = behavior_blocks(loaded[0].to_json())[0]
    for part in key.split("."):
        setting = (setting or {}).get(part)
    if setting is None:
        raise PlaysmithError(f"The sweep's {key} is not a setting. Check its spelling.")
    if isinstance(setting, int):
        return distributions.IntDistribution(int(given["min"]), int(given["max"]), given["log"])
    return distributions.FloatDistribution(given["min"], given["max"], given["log"])


def _require_same_space(space: dict[str, Any], trials: list[Any], folder: RunFolder) -> None:
    """Refuse to resume with another scale or list of choices. A range's ends may move."""
    from optuna.distributions import check_distribution_compatibility

    earlier = {key: each for trial in trials for key, each in trial.distributions.items()}
    for key in filter(earlier.__contains__, space):
        try:
            check_distribution_compatibility(earlier[key], space[key])
        except ValueError:
            raise PlaysmithError(
                f"The sweep in {folder.path} searched {key} over {_as_written(earlier[key])}, and "
                f"the config has {_as_written(space[key])}. A resumed sweep can change only a "
                "range's min and max. Put the line back, or choose another --run-id."
            ) from None


def _as_written(distribution: Any) -> str:
    if hasattr(distribution, "choices"):
        return json.dumps(distribution.choices)
    log = ", log: true" * distribution.log
    return f"{{min: {distribution.low:g}, max: {distribution.high:g}{log}}}"


class _Search:
    """Hands a study's trials to workers, with a thread for each worker."""

    def __init__(self, study: Any, states: Any, base: dict[str, Any], space: dict[str, Any]):
        self._study, self._states, self._base, self._space = study, states, base, space
        self._asking = threading.Lock()
        self._left = 0
        self._stopped = False

    def run(self, trials: int, workers: int, ray: str | None) -> None:
        self._left = trials
        with ThreadPoolExecutor(workers) as threads:
            try:
                for each in [threads.submit(self._work, ray) for _ in range(min(workers, trials))]:
                    while not each.done():
                        wait([each], 0.5)  # Windows delivers Ctrl-C only between waits
                    each.result()
            except KeyboardInterrupt:
                _log.info("Stopping at the next evaluation. --resume goes on with the sweep.")
            finally:
                self._stopped = True

    def _work(self, ray: str | None) -> None:
        while self._left > 0 and not self._stopped:
            with closing(remote.start(_TrialWorker, ray)) as worker:
                # A process is kept for several trials, but what XLA compiles is never freed.
                for _ in range(8):
                    if not ((trial := self._ask()) and self._try(trial, worker)):
                        break

    def _ask(self) -> Any:
        with self._asking:
            if self._left <= 0 or self._stopped:
                return None
            self._left -= 1
            return self._study.ask(self._space)

    def _try(self, trial: Any, worker: remote.Remote) -> bool:
        """Run a trial, and tell the study how it went. False if the worker was lost."""
        scores: list[float] = []
        go_on = True
        try:
            worker.call("begin", with_values(self._base, trial.params))()
            while (score := worker.call("next_score", go_on)()) is not None:
                trial.report(score, len(scores))
                scores.append(score)
                go_on = not (self._stopped or trial.should_prune())
            if not scores:
                raise PlaysmithError("It ended before its first evaluation.")
        except (PlaysmithError, remote.LostError) as error:
            _log.warning(f"Trial {trial.number} failed: {error}")
            self._study.tell(trial, state=self._states.FAIL)
            return not isinstance(error, remote.LostError)
        if go_on:
            self._study.tell(trial, scores[-1])
        else:
            state = self._states.FAIL if self._stopped else self._states.PRUNED
            self._study.tell(trial, state=state)
        values = ", ".join(
            f"{key.rpartition('.')[2]} {value:{'.3g' if isinstance(value, float) else ''}}"
            for key, value in trial.params.items()
        )
        cut = "" if go_on else ", cut short"
        print(f"Trial {trial.number}: {scores[-1]:.3f}{cut} with {values}")
        return True
