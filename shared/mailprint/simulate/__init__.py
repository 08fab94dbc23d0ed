"""Seeded letters and the images that sorters would take of them, for the demo, tests and benchmarks."""
