"""Building a profile from real networks: `nullguard basis`."""
