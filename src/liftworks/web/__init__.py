"""The seller's page and the HTTP API."""
