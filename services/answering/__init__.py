"""From a question to the events of an answer. Start at `run.py`."""
