"""Fits the files that Mailprint ships, to simulated mail."""
