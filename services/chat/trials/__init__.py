"""Trying a draft prompt before it is published."""
