"""Files to pixels and back, with their metadata."""
