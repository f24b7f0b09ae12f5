"""The flows behind `liftworks campaigns`. The main one, `recommend`, is one folder up."""
