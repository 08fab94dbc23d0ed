"""Delivers the events of subscriptions to web addresses."""
