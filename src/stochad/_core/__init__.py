"""Compiled kernels. Private: anything here may change."""
