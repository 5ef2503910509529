"""Carries out a run, and says beforehand what it will cost."""
