"""Follows a drop folder: what `mailprint intake` runs."""
