"""The job language."""
