"""Whole labelled sensor frames: reading them, varying them, and cutting batches from them."""
