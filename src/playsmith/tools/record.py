"""Records whoever plays a game, a model or a person, as a `.demo` file."""

from collections.abc import Generator
from pathlib import Path

from playsmith.demos.writing import Recorder
from playsmith.envs.base import Environment
from playsmith.errors import PlaysmithError, suggest
from playsmith.evaluation.episodes import PATIENCE
from playsmith.evaluation.players import Decide, PlayerFor, play
from playsmith.settings.parameters import Values
from playsmith.steps import Actions, Steps
from playsmith.steps.batches import overwrite, take


class RecordingSession:
    """`recorder` exists from the first step of the behavior that is recorded."""

    def __init__(self, game: Environment, path: Path, behavior: str | None, episodes: int) -> None:
        self.recorder: Recorder | None = None
        self._game = game
        self._path = path
        self._behavior = behavior
        self._episodes = episodes

    def steps(
        self, cast: PlayerFor, seed: int, parameters: Values, person: PlayerFor | None
    ) -> Generator[None, None, None]:
        """Until the episodes are recorded. A `person` plays one agent, and only that is kept."""
        waited = done = 0
        try:
            for _ in play(
                self._game, lambda name: self._listen(name, cast, person), seed, parameters
            ):
                yield
                now = self.recorder.episodes if self.recorder else 0
                waited, done = waited + 1 if now == done else 0, now
                if done >= self._episodes:
                    return
                if waited > PATIENCE:
                    raise PlaysmithError(
                        f"No episode ended in {PATIENCE:,} steps. Give the episodes a step limit."
                    )
        finally:
            if self.recorder:
                self.recorder.close()

    def _listen(self, behavior: str, cast: PlayerFor, person: PlayerFor | None) -> Decide:
        specs, decide = self._game.specs, cast(behavior)
        if self._behavior is None and len(specs) > 1:
            raise PlaysmithError(
                f"A recording is of one behavior. Add --behavior: {', '.join(specs)}."
            )
        self._behavior = self._behavior or behavior
        if self._behavior not in specs and not self._game.shows_itself:
            raise PlaysmithError(
                f"There is no behavior {self._behavior!r}. {suggest(self._behavior, specs)}"
            )
        if behavior != self._behavior:
            return decide
        pressed, chosen = person and person(behavior), list[int]()

        def decide_and_record(steps: Steps) -> Actions:
            actions, agents = decide(steps), steps.decisions.agent
            if pressed:
                chosen.extend(agents[: 1 - len(chosen)].tolist())
                own = agents == (chosen or [-1])[0]
                overwrite(actions, own, take(pressed(steps), own))
            self.recorder = self.recorder or Recorder(
                self._path,
                behavior,
                specs[behavior],
                agents=pressed and chosen,
                most=self._episodes,
            )
            self.recorder._write(steps, actions)
            return actions

        return decide_and_record
