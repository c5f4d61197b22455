"""Classify and segment PLY and PCD point clouds over HTTP."""
