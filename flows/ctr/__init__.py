"""The flows behind `liftworks ctr`."""
