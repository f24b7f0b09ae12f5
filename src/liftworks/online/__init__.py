"""What the flows and the web app share."""
