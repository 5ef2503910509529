"""A run's findings as files: the report, and the exports for programs and spreadsheets."""
