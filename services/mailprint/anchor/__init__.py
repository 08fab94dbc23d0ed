"""Learns the anchors and publishes the index."""
