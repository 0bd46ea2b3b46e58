"""Pairs and groups of duplicates, for people to read. Names and metadata stay text in every format."""
