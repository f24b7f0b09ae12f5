"""Runs any job between parties: connections, the handshake, and a supervised process for each side."""
