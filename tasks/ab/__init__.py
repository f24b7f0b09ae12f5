"""Tasks that design and evaluate A/B trials."""
