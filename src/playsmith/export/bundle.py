"""The files of a learning bundle. docs/bundle-format.md describes them."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Any

import onnx

from playsmith.algorithms.base import Algorithm
from playsmith.experience.normalizer import normalizer_inputs
from playsmith.export.algorithm_graphs import evaluating_graph, learning_graph
from playsmith.export.control_graphs import ControlGraphs
from playsmith.export.plan import with_program
from playsmith.export.policy import policy_model
from playsmith.export.upgrades import Entry
from playsmith.runtime.bundle import BUNDLE_FORMAT, STATE, weights_id
from playsmith.runtime.save_format import encode_save
from playsmith.settings.algorithm_table import ALGORITHMS
from playsmith.trainers.trainer import Trainer


def bundle_files(
    algorithm: Algorithm[Any, Any],
    trainer: Trainer,
    settings: dict[str, Any],
    game: str | None,
    upgrades: Sequence[Entry] = (),
) -> dict[str, bytes]:
    state, normalizer = trainer.learned.state, normalizer_inputs(trainer.learned.normalizer)
    learned = trainer.save_learned()
    files = {STATE: encode_save(learned, weights_id(learned, algorithm.spec))}

    def add(name: str, model: onnx.ModelProto) -> dict[str, Any]:
        files[name] = model.SerializeToString()
        return {"file": name, "sha256": hashlib.sha256(files[name]).hexdigest()}

    def add_graph(name: str, model: onnx.ModelProto) -> dict[str, Any]:
        ends = {"inputs": _signature(model.graph.input), "outputs": _signature(model.graph.output)}
        return add(f"{name}.onnx", model) | ends

    # What a pupil has been taught is not to be judged by the game's rewards.
    taught = ALGORITHMS[settings["trainer_type"]].experience == "teacher"
    fresh = not (trainer.step or ALGORITHMS[settings["trainer_type"]].frozen_actor)
    control = ControlGraphs(settings["keep_good_weights"] and not taught, fresh)
    weights = {**normalizer, **state}
    models = {"act": control.acting_graph(algorithm, weights), "episode": control.episode_graph()}
    if algorithm.layouts.evaluated:
        models["evaluate"] = evaluating_graph(algorithm, weights)
    models["learn"] = learning_graph(algorithm, weights)
    graphs = {name: add_graph(name, model) for name, model in models.items()}
    template = policy_model(trainer.behavior, algorithm, state, normalizer)
    manifest = {
        "format": BUNDLE_FORMAT.name,
        "version": BUNDLE_FORMAT.version,
        "behavior": trainer.behavior,
        "game": game,
        "spec": algorithm.spec.to_json(),
        "settings": settings,
        "rows": algorithm.layouts.minibatch_rows,
        "state": {name: array.shape for name, array in state.items()},
        **control.manifest,
        "graphs": graphs,
        "policy": add("policy-template.onnx", template)
        | {"offsets": _offsets(template, {*state, *normalizer})},
        "upgrades": [
            fields | {"graph": graph and add_graph(f"upgrade-{fields['id']}", graph)}
            for fields, graph in upgrades
        ],
    }
    return with_program(manifest, files)


def _signature(values: Iterable[onnx.ValueInfoProto]) -> dict[str, str]:
    def describe(tensor: Any) -> str:
        sizes = ",".join(size.dim_param or str(size.dim_value) for size in tensor.shape.dim)
        return f"{onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)}[{sizes}]"

    return {value.name: describe(value.type.tensor_type) for value in values}


def _offsets(model: onnx.ModelProto, weights: set[str]) -> dict[str, int]:
    """Where each weight's bytes begin in the serialised model."""
    whole, offsets = model.SerializeToString(), {}
    for tensor in model.graph.initializer:
        if tensor.name in weights:
            # The record holds the weight's name, so it is unique, and the data is its last field.
            record = tensor.SerializeToString()
            offsets[tensor.name] = whole.index(record) + record.rindex(tensor.raw_data)
    return offsets
