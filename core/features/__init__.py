"""From pixels to SIFT features and previews."""
