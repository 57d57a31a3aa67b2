"""Encoders, memory and the hybrid action head. Pure JAX, and only operations that lower."""
