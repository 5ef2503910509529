"""The baseline without search: the model alone."""

from services.answering.steps.writing import write_without_search as answer

__all__ = ["answer"]
