"""Academy and Agent: the API for games written in Python."""
