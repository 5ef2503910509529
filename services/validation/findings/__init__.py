"""What a run shows: its figures, the recommendation, and both in words."""
