"""Prefect flows: each one's settings, and the order of its tasks.

A flow imports its tasks inside its body, which runs once its settings are checked. Torch, Lightning and MLflow take
seconds to import, which neither a refusal nor the worker that merely lists the flows should pay.
"""
