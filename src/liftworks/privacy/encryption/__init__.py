"""The encrypted interactive layer."""
