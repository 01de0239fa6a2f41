"""Times every feature beside its peer or its floor: see docs/speed.md."""
