"""Lanes made of lanes."""
