"""Generated sensors, scenes and non-objects."""
