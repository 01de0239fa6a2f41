"""What belongs to the registry as a whole: its secrets, certificates and profiles."""
