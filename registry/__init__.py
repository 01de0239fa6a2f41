"""The Django project: what is recorded, and who may see it."""
