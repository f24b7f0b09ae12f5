"""The job that matches audiences."""
