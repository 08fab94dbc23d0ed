"""A local copy of the index, kept current from the log."""
