"""The one governed way to search: a query in, labelled results out."""
