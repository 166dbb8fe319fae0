cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int32_t, uint64_t
from libcpp.vector cimport vector


cdef struct Extra:
    # A part of a row that its dense cells cannot hold. It has no padding, so bytes compare.
    Py_ssize_t row
    uint64_t key        # of free text, its column
    double value        # 0 marks free text, whose words are the features
    PyObject* text      # that text; else a name for `leaders`
    int32_t most_words  # how many of its words are read
    int32_t own_words   # whether they also count as the column's own


@cython.final
cdef class Extras:
    cdef vector[Extra] entries      # after `close`, in order of row and key
    cdef vector[Py_ssize_t] starts  # of each row, and the end; empty if there are no entries
    cdef list texts                 # keeps them alive

    cdef int add(self, Py_ssize_t row, uint64_t key, double value, str text) except -1
    cdef int add_words(
        self, Py_ssize_t row, uint64_t column, str text, int32_t most_words, bint own_words
    ) except -1
    cdef int keep_first(self, size_t count) except -1
    cdef int clear(self) except -1
    cpdef close(self, Py_ssize_t rows)
    cpdef list of_row(self, Py_ssize_t row)
    cpdef put(self, Py_ssize_t row, entries)


@cython.final
cdef class ExtrasCursor:
    # The loop keeps this at the round's row, and lanes that want its extras hold it.
    cdef Extras extras
    cdef Py_ssize_t row

    cdef inline Py_ssize_t count(self) noexcept nogil:
        if <size_t>self.row + 1 >= self.extras.starts.size():
            return 0
        return self.extras.starts[self.row + 1] - self.extras.starts[self.row]

    cdef inline const Extra* entries(self) noexcept nogil:
        return &self.extras.entries[self.extras.starts[self.row]] if self.count() else NULL
