"""A game as it ships. Usage: shipped_game.py BUNDLE...

It fails unless each bundle learns the grid from random weights, with nothing but the runtime.
"""

import sys

from tiny_games import dqn_config, grid, tiny_config

GAMMA = {"reward_signals": {"extrinsic": {"gamma": 0.9}}}
CONFIGS = {"dqn": dqn_config(), "ppo": tiny_config(10_000, learning_rate=3e-3, trainer=GAMMA)}

if __name__ == "__main__":
    for bundle in sys.argv[1:]:
        game = grid()
        game.reset(seed=0)
        learning = game.learn("Grid", bundle, budget_ms=None)
        rewards = []
        for steps in 30, 2500:
            for _ in range(steps):
                game.step()
            rewards.append(learning.stats.mean_reward)
        print(f"{bundle}: from {rewards[0]:.2f} to {rewards[1]:.2f}")
        assert rewards[0] < 0.6 < 0.9 < rewards[1]
        assert learning.save("player")
        learning.freeze("frozen.onnx")
    heavy = {"jax", "onnx", "pydantic", "rich", "PIL", "gymnasium", "ruamel"} & set(sys.modules)
    assert not heavy, heavy
