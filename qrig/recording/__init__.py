"""Recordings: writing them, reading them, and what can be learned from them."""
