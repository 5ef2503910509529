"""What is kept of a visitor's conversations: turns, files, links and memory."""
