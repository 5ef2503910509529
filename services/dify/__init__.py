"""Footnote's flow as Dify chatflows."""
