"""Traces edited copies through a running registry: see docs/measurements.md."""
