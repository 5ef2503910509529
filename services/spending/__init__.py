"""What was paid, and the metrics and alerts that report on it."""
