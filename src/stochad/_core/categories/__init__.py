"""Cells and tallies for columns of categories."""
