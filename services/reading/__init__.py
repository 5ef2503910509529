"""From a URL or a file to clean text, and from text to the passages that a model is given."""
