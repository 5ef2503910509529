"""`footnote eval` and `footnote review`: from a file to a folder of results."""
