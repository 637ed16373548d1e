"""A flight booking site, ten tasks on it, and scripted demonstrations of others like them."""
