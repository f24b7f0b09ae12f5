"""DMCNet: how customers respond to a menu of campaigns."""
