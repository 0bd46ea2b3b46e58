"""The watcher: it reports files to the store, and hands the store's jobs to the extractors."""
