"""Plays an exported `.onnx` policy, keeping each agent's memory."""

import json
from pathlib import Path

import numpy as np

from playsmith.errors import PlaysmithError
from playsmith.experience.episodes import Episodes
from playsmith.runtime.graph import OnnxGraph
from playsmith.spec import BehaviorSpec
from playsmith.steps import Actions, Steps
from playsmith.storage import Format

METADATA_KEY = "playsmith"
POLICY_FORMAT = Format("playsmith-policy", 1)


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
        self._graph = _open(path, model, seed=int(rng.integers(2**31)))
        metadata = self._graph.session.get_modelmeta().custom_metadata_map
        try:
            about = json.loads(metadata[METADATA_KEY])
            POLICY_FORMAT.check(about, path)
            self.behavior: str = about["behavior"]
            self.spec = BehaviorSpec.from_json(about["spec"])
        except (KeyError, TypeError, ValueError):
            raise PlaysmithError(
                f"{path} is an ONNX model, but not a policy that Playsmith exported. "
                "Use the .onnx file at the top of a run folder."
            ) from None
        shapes = {each.name: each.shape for each in self._graph.session.get_inputs()}
        self._episodes = Episodes(shapes["recurrent_in"][2] if "recurrent_in" in shapes else 0)
        self._prefix = "deterministic_" if deterministic else ""

    def require_fit(self, behavior: str, spec: BehaviorSpec) -> None:
        spec.require_fit(behavior, self.spec, str(self.path))

    def decide(self, steps: Steps) -> Actions:
        decisions, terminals = steps
        if len(terminals.agent):
            self._episodes.end(terminals)
        outputs = {}
        if count := len(decisions.agent):
            places = self._episodes.advance(decisions)
            feed = dict(zip(self.spec.observation_keys, decisions.observations, strict=True))
            feed["action_masks"] = decisions.mask.astype(np.float32)
            feed["recurrent_in"] = places.memory[:, None]
            outputs = self._graph(feed)
            if "recurrent_out" in outputs:
                self._episodes.remember(places, outputs["recurrent_out"][:, 0])
        return Actions.of(
            outputs.get(f"{self._prefix}continuous_actions"),
            outputs.get(f"{self._prefix}discrete_actions"),
            count,
            self.spec.actions,
        )

    def abandon_episodes(self) -> None:
        self._episodes.abandon()


def _open(path: Path, model: bytes | None, seed: int) -> OnnxGraph:
    try:
        model = model or path.read_bytes()
    except OSError as error:
        raise PlaysmithError(
            f"Cannot read the policy {path}: {error.strerror}. "
            "`playsmith train` leaves it in results/<run id>/<behavior>.onnx."
        ) from None
    try:
        return OnnxGraph(model, seed)
    except Exception as error:  # ONNX Runtime's errors have no common base
        raise PlaysmithError(
            f"{path} is not an ONNX model, or is damaged. Copy it again from the run folder; "
            "if it is kept in Git LFS, run `git lfs pull`."
        ) from error
