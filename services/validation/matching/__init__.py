"""Tells whether an answer holds the expected one, by its words and figures."""
