"""Keeping a registry sound: sweeping, checking, backing up, restoring and upgrading."""
