"""Pages. Views read forms, then call services."""
