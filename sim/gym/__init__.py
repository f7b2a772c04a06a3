"""Gymnasium both ways. `description` is all that a policy file needs, and works without it."""
