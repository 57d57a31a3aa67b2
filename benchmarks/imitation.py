"""Cloning, GAIL, the aids for sparse rewards, and teaching. Usage: imitation.py [PART...]"""

import numpy as np
from harness import (
    CORPUS,
    own_folder,
    parts,
    playsmith,
    remembered,
    score,
    share_of_expert,
    spread,
    table,
)
from helpers import bundle, train
from helpers import score as score_in_process
from tiny_games import VAULT_EPISODES, chance_of_opening, vault, vault_config

from playsmith.config import load_config
from playsmith.demos.transitions import demonstrations, read_recordings
from playsmith.games.food import FoodGame
from playsmith.tools.clone import (
    compare,
    default_config,
    fit_behavior,
    hold_out,
    make_behavior,
    select_rows,
)

FOLDS = 4
VAULT_SEEDS = range(20, 40)  # the game and its settings were chosen on seeds from 100 up
REAL = "ExpertPushBlock", "ExpertHallway", "ExpertFood_hybrid", "user_npc_three_sensors"
TEACHING = {"default_settings": {"trainer_type": "cloning"}}


def cross_validate(name):
    """A fold's test episodes play no part in training, nor in stopping it."""
    recordings, rng = read_recordings(str(CORPUS / f"demos/{name}.demo")), np.random.default_rng(0)
    spec, settings = recordings[0].spec, load_config(default_config(recordings))
    shown, reports = demonstrations(recordings, name, spec), []
    for fold in range(FOLDS):
        tested = shown.columns["episode"] % FOLDS == fold
        rest = select_rows(shown, ~tested)
        judge = fit_behavior(
            make_behavior(settings, recordings[0], fold), rest, hold_out(rest, rng), rng
        )
        reports.append(compare(spec.actions, shown, judge(shown), tested))

    def mean(figures):
        return np.average(list(figures), weights=[each["held_out"] for each in reports])

    cells = [
        f"{mean(np.mean([b[key] for b in each['branches']]) for each in reports):.1%}"
        for key in ("accuracy", "baseline")
    ]
    for key in "squared_error", "baseline":
        cells.append(
            f"{mean(r['continuous'][key] for r in reports):.3f}" if spec.actions.continuous else ""
        )
    return cells


def real():
    header = ["Recording", "Right", "The commonest choice", "Squared error", "The mean action's"]
    table(header, [[name, *remembered(f"cloned-{name}", cross_validate, name)] for name in REAL])


def imitate(game, how, seed):
    with own_folder():
        playsmith("record", "--env", f"game:{game}", "--seed", seed, "--out", f"{game}.demo")
        if how == "gail":
            playsmith("train", "food-gail", "--seed", seed, "--results-dir", ".", "--run-id", "run")
        else:
            network = ["--config", "hallway"] if game == "hallway" else []
            playsmith("clone", f"{game}.demo", "--out", "run", "--seed", seed, *network)
        return score("run", "--env", f"game:{game}")


def from_twenty_episodes(*pairs):
    rows = []
    for game, how in pairs:
        rewards = [remembered(f"{how}-{game}-{n}", imitate, game, how, n) for n in range(3)]
        rows.append([f"`{game}`", how, spread(share_of_expert(rewards, f"game:{game}")[2])])
    table(["Game", "Method", "% of the expert"], rows)


def open_vault(aid, seed):
    """The steps that training took, the times that it met the reward, and the model's score."""
    games = []

    def watched():
        games.append(vault())
        return games[-1]

    with own_folder():
        if aid == "cloning":
            playsmith(
                "record",
                "--env",
                "python:tiny_games:vault",
                "--episodes",
                3,
                "--seed",
                0,
                "--out",
                "vault.demo",
            )
        run = train(vault_config(aid), watched, seed=seed)
        opened = sum(agent.opened for agent in games[0].agents)  # the second game is evaluation's
        return run.steps["Vault"], opened, score_in_process(run.models["Vault"], vault)


def sparse():
    """A run has solved the game if its model opens the vault in over 90 of 100 episodes."""
    rows = []
    for aid in None, "cloning", "curiosity", "rnd", "lessons":
        runs = [remembered(f"vault-{aid}-{seed}", open_vault, aid, seed) for seed in VAULT_SEEDS]
        solved = [steps for steps, _, reward in runs if reward > 0.9]
        rewarded = sum(opened > 0 for _, opened, _ in runs)
        rows.append([aid or "nothing", rewarded, len(solved), spread(solved) if solved else ""])
    table(["PPO with", "Runs ever rewarded", f"Solved, of {len(VAULT_SEEDS)}", "Steps"], rows)
    chance = chance_of_opening(episodes=VAULT_EPISODES)
    print(f"\nRandom play is rewarded within the budget with a chance of {chance:.1e}")


def teach(seed):
    """The heuristic plays one forager for 1,200 decisions: two minutes at ten a second."""
    with own_folder():
        game = FoodGame()
        game.reset(seed)
        learning = game.learn("Food", bundle(TEACHING, FoodGame, seed=seed), budget_ms=None)
        game.foragers[0].teaching = True
        for _ in range(1200):
            game.step()
        learning.freeze("taught.onnx")
        return score("taught.onnx", "--env", "game:food")


def teaching():
    rewards = [remembered(f"taught-{seed}", teach, seed) for seed in range(3)]
    print(f"After two minutes: {spread(share_of_expert(rewards, 'game:food')[2])}% of the teacher")


if __name__ == "__main__":
    parts(
        real=real,
        clone=lambda: from_twenty_episodes(("food", "clone"), ("hallway", "clone")),
        gail=lambda: from_twenty_episodes(("food", "gail")),
        sparse=sparse,
        teaching=teaching,
    )
