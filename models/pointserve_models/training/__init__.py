"""Recipes, the loop, losses and calibration."""
