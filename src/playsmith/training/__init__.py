"""The run loop and what surrounds it. Playing, scoring and inspecting never import JAX."""
