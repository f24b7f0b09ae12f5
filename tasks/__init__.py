"""Prefect tasks: thin, idempotent, and passing paths and ids."""
