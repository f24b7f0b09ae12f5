"""FedDNN: a click model in two halves."""
