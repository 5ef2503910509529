"""The documents that the provider `folder` searches: listed, indexed, matched and uploaded."""
