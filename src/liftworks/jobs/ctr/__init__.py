"""The jobs that train a click model and predict with it."""
