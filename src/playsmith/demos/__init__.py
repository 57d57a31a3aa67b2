"""Recordings of play, in ML-Agents' `.demo` format. Writing needs only NumPy."""

BRAIN_OFFSET = 33  # the header is padded to this, so that it can be rewritten in place
