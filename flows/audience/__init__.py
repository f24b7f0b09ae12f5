"""The flows behind `liftworks audience`."""
