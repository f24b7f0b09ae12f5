"""The job that predicts clicks online."""
