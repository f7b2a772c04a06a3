"""Simulated plants, their tasks and imperfections, the window and the Gymnasium adapters."""
