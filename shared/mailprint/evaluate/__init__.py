"""Measures the retrieval methods on letters whose right answers are known, with no server."""
