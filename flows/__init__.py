"""Prefect flows: typed parameters, the order of tasks, and artifacts."""
