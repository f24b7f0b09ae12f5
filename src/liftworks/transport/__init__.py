"""Mutual TLS between parties, and the messages inside it."""
