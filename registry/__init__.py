"""MLflow: tracking, packaging, aliases and the promotion gate."""
