"""The Celery app, its tasks, the watcher and the client."""
