"""From an image file to a region graph: arrays in, arrays out."""
