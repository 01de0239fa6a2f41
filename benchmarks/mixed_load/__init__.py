"""Five members on one registry at once, of whom two behave badly."""
