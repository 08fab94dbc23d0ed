"""The three lookup methods and their indexes. No I/O."""
