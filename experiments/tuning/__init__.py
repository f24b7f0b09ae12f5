"""Hyperparameter tuning with Optuna. What Optuna calls a trial is a tuning run here: a trial is an A/B test."""
