"""One run of the suite: it trains a game, and scores the policy on the way in a second copy."""

import contextlib
import logging
import multiprocessing
import time
from functools import partial
from unittest import mock

import numpy as np
from harness import own_folder
from suite_games import GAMES, TARGET

import playsmith.runner.behavior  # loads JAX once, for all the runs
from playsmith.envs.base import Environment
from playsmith.envs.opening import open_environment
from playsmith.evaluation.episodes import EVALUATION_SEEDS, episode_rewards
from playsmith.evaluation.players import play
from playsmith.runner.best_model import BestModels
from playsmith.steps import Actions, Steps

IMPORT_SECONDS = time.process_time()
FIRST_SCORE, GROWTH = 1000, 1.2  # a score is due whenever the steps have grown by this factor
GLANCE, EPISODES, FINAL_EPISODES = 4, 16, 32
WORTH_A_SCORE = 0.75  # of the range, at a glance. Playing the bad policies in full would cost most


class Rescaled(Environment):
    """A game whose rewards are multiplied, and whose observations are stretched and shifted."""

    def __init__(self, source, copies, reward=1.0, stretch=1.0, shift=0.0):
        self.game, self.change = open_environment(source, copies), (reward, stretch, shift)
        self.copies = self.game.copies

    @property
    def specs(self):
        return self.game.specs

    def reset(self, seed, parameters):
        return self._changed(self.game.reset(seed, parameters))

    def step(self, actions):
        return self._changed(self.game.step(actions))

    def set_parameters(self, parameters):
        self.game.set_parameters(parameters)

    def _changed(self, steps):
        reward, stretch, shift = np.float32(self.change)

        def changed(rows):
            seen = tuple(each * stretch + shift for each in rows.observations)
            return rows._replace(observations=seen, reward=rows.reward * reward)

        return {name: Steps(*map(changed, each)) for name, each in steps.items()}


class ArrivedError(Exception):
    """Ends a run that is wanted only for its steps to the target."""


class Scorer:
    """Takes the place of the run's own evaluation, which comes at equal intervals."""

    def __init__(self, game, second, seed, unit, after):
        self.game, self.second, self.seed, self.unit = game, second, seed, unit
        self.after = after  # arriving: "stop", "train", or "score" all the way
        self.due, self.game_steps, self.scoring_seconds = FIRST_SCORE, 0, 0.0
        self.result = {"arrived": None, "curve": []}

    def __call__(self, bests):
        self.game_steps += 1
        if not bests._dispatcher.behaviors:
            return
        (behavior,) = bests._dispatcher.behaviors.values()
        trainer, result = behavior.trainer, self.result
        if trainer.step < self.due and trainer.learning:
            return
        started = time.process_time()
        seconds = IMPORT_SECONDS + started - self.scoring_seconds
        # Counted from the agents, so that the steps of a probe are included.
        now = {"steps": trainer.step, "seconds": seconds, "game_steps": self.game_steps}
        self.due = trainer.step * GROWTH
        if not trainer.learning:
            result |= {"end": now, "trainer": behavior.settings.trainer_type}
            self._note(now, self._share(trainer, FINAL_EPISODES))
        elif self.after == "score" and result["arrived"]:
            self._note(now, self._share(trainer, FINAL_EPISODES))
        elif not result["arrived"]:
            share = self._share(trainer, GLANCE)
            if share >= WORTH_A_SCORE:
                share = self._share(trainer, EPISODES)
            self._note(now, share)
        self.scoring_seconds += time.process_time() - started

    def _note(self, now, share):
        self.result["curve"].append([now["steps"], share])
        if share >= TARGET and not self.result["arrived"]:
            self.result["arrived"] = now
            if self.after == "stop":
                raise ArrivedError

    def _share(self, trainer, episodes):
        """Actions are sampled as the exported policy samples them, so DQN's are greedy."""
        runner = trainer.make_opponent(np.random.default_rng(self.seed))
        exploration = float("branch_noise" not in runner.graph.inputs)

        def decide(steps):
            decisions, outputs = steps.decisions, {}
            if len(steps.terminals.agent):
                runner.episodes.end(steps.terminals)
            if count := len(decisions.agent):
                positions = runner.episodes.advance(decisions)
                inputs = runner.inputs(decisions.observations, decisions.mask, positions)
                outputs = runner.decide(trainer.weights, inputs, positions, exploration)
            chosen = outputs.get("continuous"), outputs.get("discrete")
            return Actions.of(*chosen, count, trainer.spec.actions)

        playing = play(self.second, lambda _: decide, EVALUATION_SEEDS + 100 * self.seed)
        (rewards,) = episode_rewards(playing, episodes).values()
        return float(self.game.share(rewards.mean() / self.unit))


def _train(name, behavior, seed, copies=None, budget=None, change=None, after="train"):
    logging.disable(logging.WARNING)
    game = GAMES[name]
    source, copies, unit = game.source, copies or game.copies, (change or {}).get("reward", 1)
    second = Rescaled(source, game.copies, **change) if change else None
    if change:
        source, copies = partial(Rescaled, source, copies, **change), 1
    second = second or open_environment(source, game.copies)
    scorer = Scorer(game, second, seed, unit, after)
    scorer.scoring_seconds = time.process_time()
    scoring = mock.patch.object(BestModels, "evaluate", lambda bests: scorer(bests))
    with own_folder(), scoring, contextlib.suppress(ArrivedError):
        playsmith.train(
            {"default_settings": behavior},
            env=source,
            num_envs=copies,
            max_steps=budget or game.budget,
            seed=seed,
            progress=False,
        )
    return scorer.result


def run(name, behavior, seed, **options):
    """Train in a process of its own. The seconds are those of its processor, start-up included."""
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(_train, (name, behavior, seed), options)
