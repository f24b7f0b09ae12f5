"""Signed agreements to run a program."""
