"""What visitors do in the app: conversations, comparisons and prompt trials, and how they look."""
