"""The real networks: the autoencoder that a basis is built from, and LPIPS."""
