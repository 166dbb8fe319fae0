"""The boosted trees that format 2 saved. They answer until new ones are ready, and never learn."""

cimport cython
from libc.string cimport memcmp

from stochad._core.base.arrays cimport load_doubles, load_integers

import numpy as np

from stochad._base.saved import saved_array, saved_between, saved_indices


@cython.final
cdef class RetiredTrees:
    def __init__(self, dict state not None, Py_ssize_t width):
        cdef const double[::1] cuts = saved_array(state, "cuts", None, finite=False)
        cdef Py_ssize_t index, count = len(cuts)
        columns = saved_indices(state, "columns", 0, width, count)
        children = saved_indices(state, "children", 0, max(count - 1, 1), count)
        if ((0 < children) & (children <= np.arange(count))).any():
            raise ValueError("the saved boosted trees are damaged")
        self.saved = state
        self.origin, self.unit = saved_between(state, "scale", -1e303, 1e303, 2)
        load_integers(self.roots, saved_indices(state, "roots", 0, count, None))
        load_doubles(self.values, saved_between(state, "values", -1e100, 1e100, count))
        for index in range(count):
            self.branches.push_back(Branch(cuts[index], columns[index], children[index]))

    cdef double score(self, const double* x) noexcept nogil:
        cdef int32_t node
        cdef const Branch* branch
        cdef double total = 0
        for node in self.roots:
            while self.branches[node].child:
                branch = &self.branches[node]
                node = branch.child + (
                    x[branch.column] >= branch.cut
                    or memcmp(&x[branch.column], &branch.cut, sizeof(double)) == 0
                )
            total += self.values[node]
        return self.origin + self.unit * min(max(total, -1e5), 1e5)

    def state(self):
        return self.saved
