"""Hypothesis spaces, each of which turns past inputs into a grid."""
