"""Pixels and keys in, evidence out. The public functions are in `watermark_engine.api`."""
