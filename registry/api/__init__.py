"""The HTTP API. Views check shapes, then call services."""
