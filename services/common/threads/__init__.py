"""Synchronous code side by side: bounded thread pools, and one signal that stops it all."""
