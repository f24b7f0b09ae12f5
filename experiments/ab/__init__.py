"""Trials: their design, and what they showed."""
