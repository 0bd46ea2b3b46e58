"""The replica finder as a library."""
