"""Simulators and hyperparameter studies."""
