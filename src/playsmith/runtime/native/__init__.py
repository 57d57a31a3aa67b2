"""The native runtime: building the C library, and calling it from Python."""
