"""From the bytes of a web page, a PDF, an Office file or a table to its text."""
