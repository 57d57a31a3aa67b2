"""Plays an exported `.onnx` policy, Playsmith's or ML-Agents', keeping each agent's memory."""

import json
from pathlib import Path

import numpy as np

from playsmith.errors import PlaysmithError
from playsmith.experience.episodes import Episodes
from playsmith.runtime.graph import OnnxGraph
from playsmith.runtime.policy_signature import PolicySignature
from playsmith.spec import Array, BehaviorSpec
from playsmith.steps import Actions, Steps
from playsmith.steps.batches import best_allowed
from playsmith.storage import Format

METADATA_KEY = "playsmith"
POLICY_FORMAT = Format("playsmith-policy", 2)


class OnnxPolicy:
    def __init__(
        self,
        path: Path,
        model: bytes | None = None,
        *,
        deterministic: bool,
        rng: np.random.Generator,
    ) -> None:
        """`model` is the file's content, where that is not to be read from `path`."""
        self.path = path
        self._graph = _open(path, model or read_model(path), seed=int(rng.integers(2**31)))
        self._rng = None if deterministic else rng
        self.behavior: str | None = None
        """What Playsmith trained it for. ML-Agents' files do not say."""
        self.format_version: int | None = None
        metadata = self._graph.session.get_modelmeta().custom_metadata_map
        try:
            self.signature = PolicySignature(self._graph)
            self.spec = self.signature.spec
            if METADATA_KEY in metadata:
                about = json.loads(metadata[METADATA_KEY])
                POLICY_FORMAT.check(about, path)
                self.format_version = about["version"]
                self.behavior, self.spec = about["behavior"], BehaviorSpec.from_json(about["spec"])
                if not self.signature.serves(self.spec):
                    raise damaged_model(path)
        except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
            raise PlaysmithError(
                f"{path} is an ONNX model, but not a policy that Playsmith or ML-Agents exported. "
                "Use the .onnx file at the top of a run folder."
            ) from None
        self._outputs = self.signature.action_outputs(deterministic)
        self._episodes = Episodes(self.signature.memory_size)
        self._game = self.spec

    def require_fit(self, behavior: str, spec: BehaviorSpec) -> None:
        if not self.signature.serves(spec):
            spec.refuse(behavior, self.spec, str(self.path))
        self._game = spec

    def decide(self, steps: Steps) -> Actions:
        decisions, terminals = steps
        if len(terminals.agent):
            self._episodes.end(terminals)
        if not len(decisions.agent):
            return Actions.of(None, None, 0, self._game.actions)
        positions = self._episodes.advance(decisions)
        actions, memory = self.act(decisions.observations, decisions.mask, positions.memory)
        if memory.size:
            self._episodes.remember(positions, memory)
        return actions

    def act(
        self, observations: tuple[Array, ...], mask: Array, memory: Array
    ) -> tuple[Actions, Array]:
        """The actions for some rows, and their next memory."""
        feed = self.signature.observation_inputs(observations)
        feed["action_masks"], feed["recurrent_in"] = mask.astype(np.float32), memory[:, None]
        outputs = self._graph(feed)
        if "recurrent_out" in outputs:
            memory = outputs["recurrent_out"].reshape(len(mask), -1)
        continuous, discrete = (outputs.get(name) for name in self._outputs)
        if discrete is not None and self.signature.version == 2:  # it gives log-probabilities
            scores = discrete + (self._rng.gumbel(size=discrete.shape) if self._rng else 0)
            discrete = best_allowed(self._game.actions, scores, mask)
        return Actions.of(continuous, discrete, len(mask), self._game.actions), memory

    def abandon_episodes(self) -> None:
        self._episodes.abandon()


def read_model(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise PlaysmithError(
            f"Cannot read the policy {path}: {error.strerror}. "
            "`playsmith train` leaves it in results/<run id>/<behavior>.onnx."
        ) from None


def damaged_model(path: Path) -> PlaysmithError:
    return PlaysmithError(
        f"{path} is not an ONNX model, or is damaged. Copy it again from the run folder; "
        "if it is kept in Git LFS, run `git lfs pull`."
    )


def _open(path: Path, model: bytes, seed: int) -> OnnxGraph:
    try:
        graph = OnnxGraph(model, seed)
        graph(graph.blank_inputs())
    except Exception as error:  # ONNX Runtime's errors have no common base
        raise damaged_model(path) from error
    return graph
