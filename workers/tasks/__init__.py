"""The Celery tasks. Each is a thin call into the core."""
