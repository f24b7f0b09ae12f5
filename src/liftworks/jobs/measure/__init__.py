"""The job that measures conversions: its plan, and what each party does."""
