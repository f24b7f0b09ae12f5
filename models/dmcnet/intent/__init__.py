"""The intent network: DMCNet with a latent intended basket."""
