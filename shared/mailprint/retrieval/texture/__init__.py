"""The `texture` method: Emaduldeen and Hashim's document image retrieval from incomplete queries."""
