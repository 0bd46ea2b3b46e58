"""Copies among the pictures that arrive: pairs as they are found, and groups of duplicates."""
