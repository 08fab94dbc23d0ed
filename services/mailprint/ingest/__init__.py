"""Stores first passes and updates."""
