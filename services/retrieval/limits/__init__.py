"""What stands between a search and a provider: breakers, rates, quotas and the daily cap."""
