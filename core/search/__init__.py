"""From a query picture to verdicts."""
