"""Tells from its images whether a camera is set up wrongly."""
