"""The seller's page and the HTTP API, over the stores in `liftworks.online`. `app.create_app` makes the ASGI app."""
