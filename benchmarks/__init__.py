"""Measurements of the running service. Run them on an otherwise idle machine."""
