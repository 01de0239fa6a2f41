"""Asking whose copy a picture is, and what each viewer is told."""
