"""Encryption of secrets and files under the master key."""
