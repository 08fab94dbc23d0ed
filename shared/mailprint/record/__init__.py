"""The stored form of a letter."""
