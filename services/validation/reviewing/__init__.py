"""The blind review of a run, on the page or in a sheet."""
