"""Gymnasium and PettingZoo games, and the spaces that both use."""
