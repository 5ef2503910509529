"""The steps that modes and skills are made of."""
