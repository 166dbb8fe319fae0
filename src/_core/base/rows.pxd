# A RowReader sends each cell of a row to its column's FieldReader. It stops at a bad cell, and at
# a row for which the schema must first grow; Python then explains the one or does the other.

cimport cython
from libcpp.vector cimport vector

from stochad._core.base.fields cimport FieldReader, Findings


@cython.final
cdef class RowReader:
    cdef readonly Py_ssize_t width
    cdef list fields                  # a FieldReader for each column
    cdef list names                   # and its name
    cdef dict columns                 # by name; -1 for one that is never a feature
    cdef vector[Py_ssize_t] by_place  # the columns that a sequence fills; none if it is sparse
    cdef vector[Py_ssize_t] expected  # those that every learned row had
    cdef bint may_lack                # whether a row may lack those, or have others
    cdef FieldReader hashed           # for names that have no column, once no more can be added

    # One row of a step call. False sends it to Python.
    cdef bint read(self, x, double* out, Findings found) except -1


cdef class RowCursor:
    cdef public object source     # the user's own row, or a table of them
    cdef public Py_ssize_t index  # the round's place in that table, or -1 for a row


cdef RowReader reader_of_numbers(Py_ssize_t width)
