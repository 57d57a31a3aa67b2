"""What the report on a player's save says: how its character's play differs from the shipped."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from playsmith.envs.opening import is_engine
from playsmith.errors import PlaysmithError
from playsmith.evaluation.episodes import episode_rewards
from playsmith.evaluation.model_source import ModelSource, open_game
from playsmith.evaluation.play_differences import MOST_SITUATIONS, Comparison, compare, replayed
from playsmith.evaluation.player_save import PlayerSave
from playsmith.evaluation.players import play
from playsmith.results.diagnosis.evidence import number
from playsmith.runtime.policy import OnnxPolicy
from playsmith.steps import Steps
from playsmith.tools.report.clip import make_clip

_log = logging.getLogger(__name__)
EPISODES = 50
_ENOUGH_ROWS = 200  # of a save's own experience, to compare the policies on that


@dataclass
class SaveFacts:
    save: PlayerSave
    comparison: Comparison | None
    own_situations: bool  # they are the save's experience, and not from playing the game
    scores: dict[str, dict[str, float]]  # of `shipped` and `save`: a mean, and its standard error
    clips: dict[str, bytes]

    def findings(self) -> list[str]:
        facts = self.save.facts
        found = [facts["note"]] * facts["upgraded"]
        found.append(
            f"It has learned from {facts['player_steps']:,} decisions and {facts['episodes']:,} "
            "episodes with this player."
        )
        if self.comparison:
            where = "this player's latest" if self.own_situations else "the game's"
            share = self.comparison.differs.max(axis=1)
            found.append(
                f"In {share.mean():.0%} of {where} {len(share):,} situations it acts otherwise "
                "than the shipped character would."
            )
        else:
            found.append(
                "Its play was not compared with the shipped character's, since the save holds no "
                "experience and the game was not played."
            )
        if self.scores:
            own, shipped = (
                f"{number(each['mean_reward'])} ± {each['error']:.1g}"
                for each in (self.scores["save"], self.scores["shipped"])
            )
            found.append(
                f"In the game as it opens, without this player, it scores {own}, and the shipped "
                f"one {shipped}."
            )
        return found

    def to_json(self) -> dict[str, Any]:
        differences = self.comparison and self.comparison.to_json()
        return self.save.facts | {"differences": differences, "scores": self.scores}


def read_save_facts(bundle: Path, save: Path, game: str | None, plays: bool) -> SaveFacts:
    """`game` replaces the one that the bundle names, which is opened only if `plays`."""
    own = ModelSource(str(bundle), save=save, env_path=game)
    models = {"shipped": ModelSource(str(bundle), env_path=game), "save": own}
    assert own.save
    opened, name = own.save, own.settings.env_settings.env_path
    scores: dict[str, dict[str, float]] = {}
    played: list[Steps] = []
    if plays and (game or not is_engine(name)):
        try:
            scores = {who: _score(model, opened, played) for who, model in models.items()}
        except PlaysmithError as error:
            if game:
                raise
            _log.info(f"The game was not played. {error}")
    clips = {
        who: clip for who in scores if not is_engine(name) and (clip := make_clip(models[who]))
    }
    stored = opened.facts["experience_rows"] >= _ENOUGH_ROWS or not scores
    shipped, saved = (
        OnnxPolicy(bundle, model, deterministic=True, rng=np.random.default_rng(0))
        for model in (opened.bundle.freeze(), opened.policy)
    )
    situations = replayed(opened.rows, opened.bundle.spec) if stored else played
    return SaveFacts(opened, compare(shipped, saved, situations), stored, scores, clips)


def _score(model: ModelSource, save: PlayerSave, played: list[Steps]) -> dict[str, float]:
    """`played` is left with the first steps of the bundle's behavior."""
    behavior = save.bundle.behavior

    def own(each: dict[str, Any]) -> Any:
        return each.get(behavior) if len(game.specs) > 1 else next(iter(each.values()), None)

    def noting(steps: Iterator[dict[str, Steps]]) -> Iterator[dict[str, Steps]]:
        decisions = 0
        for each in steps:
            if decisions < MOST_SITUATIONS and (found := own(each)):
                played.append(found)
                decisions += len(found.decisions.agent)
            yield each

    played.clear()
    with open_game(model.settings) as game:
        steps = noting(play(game, model.players(game, 0, False), 0))
        rewards = own(episode_rewards(steps, EPISODES))
    return {"mean_reward": float(rewards.mean()), "error": float(rewards.std() / EPISODES**0.5)}
