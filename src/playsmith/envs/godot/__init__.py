"""Games that use the Godot RL Agents plugin."""
