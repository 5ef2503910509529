"""Showing Footnote to an audience: comparisons, the demo script and its recordings."""
