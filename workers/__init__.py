"""Celery workers: claim a job, call the engine, record the result."""
