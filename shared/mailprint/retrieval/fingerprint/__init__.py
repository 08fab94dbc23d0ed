"""Which letter this is, if any: votes of local codes, then a comparison of the ink itself."""
