"""Coordinates in which past inputs have mean 0 and covariance I."""

from libc.math cimport fabs
from libc.string cimport memcmp

import numpy as np

cdef double FARTHEST = 1e50
cdef double HULL_TOLERANCE = 1e-4


cdef class Whitening:
    """An affine map of a row's first entries, in which a cell that is not a number counts as 0."""

    def __init__(self, centres, scales, offsets, basis, rank):
        self.centres, self.scales, self.offsets, self.basis = centres, scales, offsets, basis
        self.columns, self.rank = len(centres), rank
        self.outputs, self.row = np.zeros((2, self.columns + 1))

    cdef const double* coordinates(self, const double* x) noexcept nogil:
        cdef Py_ssize_t column, output
        cdef double* outputs = &self.outputs[0]
        cdef const double* weights
        cdef double cell
        if self.filled and memcmp(x, &self.row[0], self.columns * sizeof(double)) == 0:
            return outputs
        self.outputs[:] = 0
        for column in range(self.columns):
            self.row[column] = cell = x[column]
            cell = ((cell if cell == cell else 0) - self.centres[column]) / self.scales[column]
            cell = min(max(cell, -FARTHEST), FARTHEST) - self.offsets[column]
            weights = &self.basis[column, 0]
            for output in range(self.columns):
                outputs[output] += cell * weights[output]
        self.filled = self.on_hull = True
        for output in range(self.rank, self.columns):
            self.on_hull &= fabs(outputs[output]) <= HULL_TOLERANCE
        return outputs
