"""The flows of `liftworks conversions`."""
