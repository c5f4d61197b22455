"""Classify and segment point clouds over HTTP."""
