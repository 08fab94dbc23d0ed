"""The rough match: codes of the ink, their table, who holds them, and votes."""
