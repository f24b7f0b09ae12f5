"""Tasks that train and use a click model."""
