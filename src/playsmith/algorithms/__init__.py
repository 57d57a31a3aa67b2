"""Algorithms as pure JAX functions, and the learner that compiles them."""
