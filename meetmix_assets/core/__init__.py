"""Errors, hashing, progress and the bundled files: what every other layer uses."""
