"""Records whoever plays a game, a model or a person, as a `.demo` file."""

from collections.abc import Generator
from functools import partial
from pathlib import Path

from playsmith.demos.writing import DemoWriter
from playsmith.envs.base import Environment
from playsmith.errors import PlaysmithError, suggest
from playsmith.evaluation.episodes import STEP_LIMIT
from playsmith.evaluation.players import Decide, PlayerFor, play
from playsmith.settings.parameters import Values
from playsmith.steps import Actions, Steps
from playsmith.steps.batches import overwrite, take


class RecordingSession:
    """Plays a game and records one behavior. `recorder` exists from that behavior's first step."""

    def __init__(self, game: Environment, path: Path, behavior: str | None, episodes: int) -> None:
        self.recorder: DemoWriter | None = None
        self._game = game
        self._path = path
        self._behavior = behavior
        self._episodes = episodes

    def steps(
        self, player_for: PlayerFor, seed: int, parameters: Values, person: PlayerFor | None
    ) -> Generator[None, None, None]:
        """Play until the episodes are recorded. A `person` plays one agent, the only one kept."""
        waited = done = 0
        try:
            for _ in play(self._game, partial(self._player, player_for, person), seed, parameters):
                yield
                now = self.recorder.episodes if self.recorder else 0
                waited, done = waited + 1 if now == done else 0, now
                if done >= self._episodes:
                    return
                if waited > STEP_LIMIT:
                    raise PlaysmithError(
                        f"No episode ended in {STEP_LIMIT:,} steps. Give the episodes a step limit."
                    )
        finally:
            if self.recorder:
                self.recorder.close()

    def _player(self, player_for: PlayerFor, person: PlayerFor | None, behavior: str) -> Decide:
        """The player of a behavior, which also records if this is the behavior that is wanted."""
        specs, decide = self._game.specs, player_for(behavior)
        if self._behavior is None and len(specs) > 1:
            raise PlaysmithError(
                f"A recording is of one behavior. Add --behavior: {', '.join(specs)}."
            )
        self._behavior = self._behavior or behavior
        if self._behavior not in specs and not self._game.has_window:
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
            self.recorder = self.recorder or DemoWriter(
                self._path,
                behavior,
                specs[behavior],
                agents=pressed and chosen,
                most=self._episodes,
            )
            self.recorder.write(steps, actions)
            return actions

        return decide_and_record
