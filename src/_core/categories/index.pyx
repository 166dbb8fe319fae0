"""A place for each category. It is asked for every column of every row, so it is a flat table."""

cimport cython

from stochad._core.base.arrays cimport as_array

import numpy as np

from stochad._base.saved import saved_array


cdef inline size_t slot_of(CategoryIndex self, uint64_t key) noexcept nogil:
    # The slot that holds the key, or else the free one where it belongs.
    cdef size_t mask = self.places.size() - 1, slot = key & mask
    while self.places[slot] >= 0 and self.keys[self.places[slot]] != key:
        slot = (slot + 1) & mask
    return slot


@cython.final
cdef class CategoryIndex:
    def __cinit__(self):
        self.places.assign(<size_t>16, -1)

    cdef Py_ssize_t find(self, uint64_t key) noexcept nogil:
        return self.places[slot_of(self, key)]

    cdef Py_ssize_t add(self, uint64_t key) except -1 nogil:
        cdef size_t place, count = self.keys.size()
        if 2 * count >= self.places.size():
            self.places.assign(2 * self.places.size(), -1)
            for place in range(count):
                self.places[slot_of(self, self.keys[place])] = <int32_t>place
        self.keys.push_back(key)
        self.places[slot_of(self, key)] = <int32_t>count
        return count

    def state(self):
        return as_array(self.keys.data(), self.keys.size() * sizeof(uint64_t), "uint64")

    def restore(self, state, name):
        """Add the keys in `state[name]`, and return how many there are now."""
        for key in saved_array(state, name, None, dtype=np.uint64).tolist():
            self.add(key)
        return self.keys.size()
