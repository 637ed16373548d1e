"""Runs as they happened: storing them, showing them, and replaying them."""
