"""Playing a model in a game, to score it or to check the game. Nothing here imports JAX."""
