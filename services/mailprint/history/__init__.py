"""Writes the events to SQL, and answers searches, reports and journeys from there."""
