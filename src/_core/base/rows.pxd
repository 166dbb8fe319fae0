cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport uint64_t
from libcpp.vector cimport vector


# What a column's cells may hold.
cpdef enum Reading:
    NUMBERS     # finite numbers alone
    CATEGORIES  # also missing values, and any text as a category, exactly as it is spelled
    ANYTHING    # also numbers and times in text, words, lists, and keys that have no column


cdef struct Extra:
    # A part of a row that its dense cells cannot hold.
    Py_ssize_t row
    uint64_t key
    double value    # 0 marks free text, whose words are the features
    PyObject* text  # that text; else a name for `leaders`


@cython.final
cdef class Extras:
    cdef vector[Extra] entries      # after `close`, in order of row and key
    cdef vector[Py_ssize_t] starts  # of each row, and the end; empty if there are no entries
    cdef list texts                 # keeps them alive

    cdef int add(self, Py_ssize_t row, uint64_t key, double value, str text) except -1
    cdef int clear(self) except -1
    cpdef close(self, Py_ssize_t rows)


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


@cython.final
cdef class RowReader:
    cdef readonly Py_ssize_t width
    cdef dict places  # of at most `width` names, or None where columns are unnamed
    cdef vector[Reading] readings  # one a column
    cdef bint full    # whether a new key goes to the extras, and not to a new column
    cdef bint sparse  # whether a row by place must be turned into keys first

    cdef bint read(self, object x, double* out, Extras extras, Py_ssize_t row) except -1


cdef class RowCursor:
    cdef public object source     # the user's own row, or a batch of them
    cdef public Py_ssize_t index  # the round's place in that batch, or -1 for a row


cdef struct Place:
    Py_ssize_t row
    uint64_t column  # its index or, for a key that has no column, a hash of the name


cdef uint64_t category(str text) noexcept

# False if the cell is not allowed. Its words and tokens go to `extras`.
cdef bint read_cell(object cell, Reading reading, double* out, Extras extras, Place place) except -1
