"""Prefect flows: typed parameters, the order of tasks, and artifacts.

A flow imports its tasks only once its parameters are checked. Torch, Lightning and MLflow take seconds to import,
which neither a refusal nor the worker that merely lists the flows should pay.
"""
