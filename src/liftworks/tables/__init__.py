"""Reading and checking input."""
