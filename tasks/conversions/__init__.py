"""The tasks of `liftworks conversions`."""
