"""A short animation of a policy, if its game can be made to draw one."""

import logging
from itertools import islice

from playsmith.envs.opening import is_engine
from playsmith.errors import PlaysmithError
from playsmith.evaluation.model_source import ModelSource, open_game
from playsmith.evaluation.players import play
from playsmith.results.diagnosis.facts import RunFacts
from playsmith.tools.watch import encode_gif, pictures

_log = logging.getLogger(__name__)
_STEPS = 120


def run_clip(run: RunFacts) -> bytes | None:
    """The clip of a run's latest policy."""
    if is_engine(run.settings.env_settings.env_path):
        return None
    return make_clip(ModelSource(str(run.folder.path)))


def make_clip(model: ModelSource) -> bytes | None:
    """A GIF, or None: whatever goes wrong in the game costs only the clip."""
    try:
        with open_game(model.settings, draw=True) as game:
            steps = play(game, model.players(game, 0, False), 0, model.parameters)
            return encode_gif(pictures(game, islice(steps, _STEPS)), game.frames_per_second)
    except (Exception, SystemExit) as error:
        kind = "" if isinstance(error, PlaysmithError) else f"{type(error).__name__}: "
        _log.info(f"There is no clip of {model.name}. {kind}{error}")
        return None
