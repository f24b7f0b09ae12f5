"""The flows behind `liftworks ab`."""
