"""The `graph` method: Liu, Lu and Suen, "Retrieval of Envelope Images Using Graph Matching" (2011)."""
