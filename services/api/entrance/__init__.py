"""What every request passes before it reaches the API or the app."""
