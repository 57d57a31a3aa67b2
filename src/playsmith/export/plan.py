"""Compiles a bundle's graphs and its schedule to the plan that the native host follows.

The host knows no algorithm by name. The plan binds each input and output of a graph to a place in
the host's memory, by the same names that the Python host goes by.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import onnx

from playsmith.errors import PlaysmithError
from playsmith.experience.columns import policy_noise
from playsmith.experience.layouts import algorithm_layouts, burn_in
from playsmith.experience.normalizer import blank_normalizer
from playsmith.experience.outliers import first_limits
from playsmith.export.host_memory import HostMemory, Spot
from playsmith.export.plan_file import EXPERIENCE, Graph, Header, Place, PlanWriter
from playsmith.export.plan_saves import SaveTables
from playsmith.export.program import Program, compile_graph
from playsmith.runtime.bundle import MANIFEST, PROGRAM
from playsmith.settings.behavior import TrainerSettings, settings_from_json
from playsmith.spec import BehaviorSpec
from playsmith.storage import file_name
from playsmith.trainers.control import CONTROL, METRIC
from playsmith.trainers.learner import NEW

_ACTING_ROWS = 1, 4, 16  # more agents take several calls
_MOST = 2**28  # of any count in a plan
_LATER = {Place.ROW: Place.LATER, Place.ROW_BYTES: Place.LATER_BYTES}
Spots = Mapping[str, Spot]


def with_program(manifest: Mapping[str, Any], files: Mapping[str, bytes]) -> dict[str, bytes]:
    """All of a bundle's files, from its manifest and those that the Python host uses."""
    manifest = json.loads(json.dumps(manifest))
    program = _Planner(manifest, files, settings_from_json(manifest["settings"])).write()
    entry = {"file": PROGRAM, "sha256": hashlib.sha256(program).hexdigest()}
    text = json.dumps({**manifest, "program": entry}, indent=1) + "\n"
    return {**files, PROGRAM: program, MANIFEST: text.encode()}


def fit_line(value_at: Callable[[int], float]) -> tuple[float, float, float]:
    """The start, the end and the number of steps of a schedule that is constant or linear."""
    start, end = float(value_at(0)), float(value_at(2**62))
    if start == end:
        return start, end, 0.0
    step = 1
    while abs(value_at(4 * step) - start) < abs(end - start) / 2:
        step *= 2
    return start, end, float(round(step * (end - start) / (value_at(step) - start)))


class _Planner:
    def __init__(
        self,
        manifest: Mapping[str, Any],
        files: Mapping[str, bytes],
        settings: TrainerSettings[Any],
    ) -> None:
        self._manifest, self._files, self._settings = manifest, files, settings
        self._spec = spec = BehaviorSpec.from_json(manifest["spec"])
        self._layouts = algorithm_layouts(spec, settings)
        self._rollout = settings.algorithm.experience == "rollout"
        self._writer = PlanWriter()
        self._models = {
            name: onnx.load_from_string(files[entry["file"]])
            for name, entry in manifest["graphs"].items()
        }
        act, learn = self._models["act"].graph, self._models["learn"].graph
        self._scheduled = list(settings.hyperparameters.scheduled(0, 1))
        reported = [each.name for each in learn.output if not each.name.startswith(NEW)]
        of_critic = ["extrinsic_value", "explained_variance"] * self._rollout
        self._metrics = list(dict.fromkeys(self._scheduled + reported + of_critic))
        self._normalized = {
            key: moments.mean.shape
            for key, moments in blank_normalizer(spec, settings.normalizes).items()
        }
        self._limits = first_limits(spec, settings)
        widths = {each.name: each.type.tensor_type.shape.dim[1:] for each in act.input}
        passed_on = {node.output[0] for node in learn.node if node.op_type == "Identity"
                     and node.output[0] == NEW + node.input[0]}  # fmt: skip
        self._memory = HostMemory(
            manifest,
            self._layouts,
            metrics=self._metrics,
            acting={name for name in widths if NEW + name not in passed_on},
            normalized=self._normalized,
            clipped={key: shape for key, (shape, _) in self._limits.items()},
            history=widths["history"][0].dim_value if "history" in widths else 0,
        )
        if self._rollout:
            self._memory.add_moments("returns/extrinsic", ())
        self._scratch = {"playing": 0, "learning": 0}

    def write(self) -> bytes:
        manifest, memory, writer, spec = self._manifest, self._memory, self._writer, self._spec
        settings, hyper = self._settings, self._settings.hyperparameters
        acts = writer.table([self._acting(rows) for rows in _ACTING_ROWS])
        evaluate, learn, episode = self._evaluating(), self._learning(), self._episode()
        saves = SaveTables(writer, memory, manifest, self._files, settings)
        upgrades = saves.upgrades()
        first = {CONTROL + name: float(x) for name, x in manifest.get("control", {}).items()}
        greedy = settings.network_settings.deterministic
        header = Header(
            texts=writer.table(()),
            name=writer.text(manifest["behavior"]),
            save_stem=writer.text(file_name(manifest["behavior"])),
            sensors=writer.table(map(self._sensor, spec.observation_keys)),
            branches=writer.table(spec.actions.branches),
            continuous_size=spec.actions.continuous,
            memory_size=memory.carried["memory"].size,
            history_size=memory.carried["history"].size,
            row_size=memory.row.size,
            row_mask=memory.row.offset("action_masks"),
            row_memory=memory.row.offset("memory"),
            row_continuous=memory.row.offset("continuous"),
            row_discrete=memory.row.offset("discrete"),
            state_size=memory.state.size,
            acting_size=memory.acting_size,
            moments_size=memory.moments.size,
            shared_size=memory.shared.size,
            usual_size=memory.usual.size,
            extra_size=memory.extra.size,
            snapshots=manifest.get("snapshots", 0),
            scratch_size=max(self._scratch["playing"], saves.scratch),
            learning_scratch_size=self._scratch["learning"],
            acts=acts,
            evaluate=evaluate,
            learn=learn,
            episode=episode,
            normalizers=writer.table(map(self._normalizer, self._normalized)),
            outlier_limits=writer.table(map(self._outlier_limit, self._limits)),
            exploration=fit_line(
                lambda at: 0 if greedy else hyper.exploration(at, settings.max_steps)
            ),
            lines=writer.table(fit_line(partial(self._value_at, name)) for name in self._scheduled),
            metrics=writer.table(map(writer.text, self._metrics)),
            first_shared=writer.table((memory.shared.offset(n), x) for n, x in first.items()),
            playing=memory.shared.offset(CONTROL + "playing"),
            frozen=memory.shared.offset(CONTROL + "frozen"),
            win_rate=memory.shared.offset(CONTROL + "win_rate"),
            ease=memory.shared.offset(CONTROL + "ease"),
            restores=memory.shared.offset(CONTROL + "restores"),
            drift=memory.shared.offset(METRIC + "drift"),
            kept_drift=memory.shared.offset(CONTROL + "drift"),
            arrays=saves.arrays(),
            columns=saves.columns(),
            policy_weights=saves.policy_weights(),
            upgrades=upgrades,
            experience=EXPERIENCE.index(settings.algorithm.experience),
            buffer_size=min(hyper.buffer_size, _MOST),
            sequences=self._layouts.sequences,
            sequence_rows=self._layouts.sequence_rows,
            **self._schedule(),
        )
        signal, own = settings.reward_signals.active.get("extrinsic"), vars(hyper)
        gamma, strength = (signal.gamma, signal.strength) if signal else (0, 0)
        doubles = gamma, own.get("lambd", 0), strength, own.get("steps_per_update", 1)
        return writer.finish(doubles, header)

    def _value_at(self, name: str, step: int) -> float:
        return float(self._settings.hyperparameters.scheduled(step, self._settings.max_steps)[name])

    def _schedule(self) -> dict[str, Any]:
        settings, hyper, layouts = self._settings, self._settings.hyperparameters, self._layouts
        if self._rollout:
            return {
                "epochs": hyper.num_epoch,
                "horizon": min(settings.time_horizon, _MOST),
                "normalize_first": hyper.normalize_before_update,
                "scale_rewards": hyper.scale_rewards,
                "returns": self._memory.moments.offset("returns/extrinsic/seen"),
            }
        schedule = {"warm_up": hyper.warm_up, "update_interval": hyper.update_interval}
        schedule = {name: min(count, 2**32 - 1) for name, count in schedule.items()}
        if settings.algorithm.experience == "teacher":
            return schedule | {"lead": layouts.sequence_rows // 2}
        if "ahead" in layouts.learned_from:
            network = settings.network_settings
            schedule |= {"lead": burn_in(network, hyper.burn_in), "length": network.sequence_length}
        return schedule | {"look_ahead": hyper.look_ahead}

    def _sensor(self, key: str) -> tuple[Any, ...]:
        sensor = self._spec.sensors[key]
        shape, offset = (*sensor.shape, 1, 1)[:3], self._memory.row.offset(key)
        return self._writer.text(sensor.name), sensor.rank, shape, sensor.pixels, offset

    def _normalizer(self, key: str) -> tuple[int, ...]:
        memory, row = self._memory, self._memory.row[key]
        moments = memory.moments.offset(f"normalizer/{key}/seen")
        return row.offset, row.size, moments, memory.shared.offset(f"{key}.mean")

    def _outlier_limit(self, key: str) -> tuple[float, ...]:
        row, usual = self._memory.row[key], self._memory.usual.offset(f"outliers/{key}/usual")
        return row.offset, row.size, usual, float(self._limits[key][1])

    def _acting(self, rows: int) -> Graph:
        memory, program = self._memory, self._compile("act", rows)
        taken, own = (
            [each.name for each in self._models["act"].graph.input],
            policy_noise(self._spec),
        )
        noise = [name for name in taken if name.endswith("_noise") and name not in own]
        noise += [name for name in own if name in taken]
        carried = {f"next_{name}": spot for name, spot in memory.carried.items()}
        inputs = memory.shared | memory.carried | memory.row
        return self._bind(program, "playing", rows, inputs, memory.row | carried, noise)

    def _evaluating(self) -> Graph:
        if not self._rollout:
            return Graph()
        memory, rows = self._memory, self._layouts.minibatch_rows
        later = {"next_critic_memory": memory.extra["critic_memory"]._replace(place=Place.LATER)}
        inputs = memory.shared | memory.row | memory.extra
        return self._bind(self._compile("evaluate"), "learning", rows, inputs, memory.extra | later)

    def _learning(self) -> Graph:
        memory, layouts = self._memory, self._layouts
        metrics = {name: memory.shared[METRIC + name] for name in self._metrics}
        later = {
            f"next_{n}": spot._replace(place=_LATER[spot.place]) for n, spot in memory.row.items()
        }
        inputs = memory.shared | metrics | later | memory.row | memory.extra
        noise = [name for name in layouts.learned_from if name.endswith("_noise")]
        program = self._compile("learn")
        return self._bind(program, "learning", layouts.minibatch_rows, inputs, metrics, noise)

    def _episode(self) -> Graph:
        if "episode" not in self._models:
            return Graph()
        shared, program = self._memory.shared, self._compile("episode")
        unreported = {name: shared["absent"] for name in program.inputs if name.startswith(METRIC)}
        outputs = shared | {NEW + name: spot for name, spot in shared.items()}
        return self._bind(program, "playing", 1, unreported | shared, outputs)

    def _compile(self, name: str, rows: int | None = None) -> Program:
        state = {name: spot.offset for name, spot in self._memory.state.items()}
        new = {NEW + name: offset for name, offset in state.items()} if name == "learn" else {}
        return compile_graph(self._models[name], rows=rows, state=state, new_state=new)

    def _bind(
        self,
        program: Program,
        scratch: str,
        rows: int,
        inputs: Spots,
        outputs: Spots,
        noise: Iterable[str] = (),
    ) -> Graph:
        """`noise` has the order in which the Python host draws it."""
        streams = {
            name: Spot(Place.NORMAL_NOISE if "normal" in name else Place.UNIFORM_NOISE, index, ())
            for index, name in enumerate(noise)
        }

        def bindings(ends: Mapping[str, tuple[int, int]], spots: Spots) -> list[tuple[int, ...]]:
            if unknown := ends.keys() - spots:
                raise PlaysmithError(f"The native runtime has no place for {sorted(unknown)}.")
            return [
                (spot.place, spot.offset, count // (rows if spot.place < Place.SHARED else 1), at)
                for name, (at, count) in ends.items()
                for spot in [spots[name]]
            ]

        self._scratch[scratch] = max(self._scratch[scratch], program.scratch)
        return Graph(
            self._writer.program(program.words),
            self._writer.table(bindings(program.inputs, {**inputs, **streams})),
            self._writer.table(bindings(program.outputs, outputs)),
            rows,
            len(streams),
        )
