"""Question sets: from files, from an editor's typing, and the starters."""
