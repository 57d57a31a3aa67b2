"""The run loop and what surrounds it. Only `api`, `run` and `behavior` import JAX."""
