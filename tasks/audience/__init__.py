"""Tasks that match audiences and screen users."""
