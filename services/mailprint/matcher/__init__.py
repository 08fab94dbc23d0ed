"""Answers lookups."""
