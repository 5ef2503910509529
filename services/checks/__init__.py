"""What an answer's text goes through before a reader sees it, and the evidence behind it."""
