# A FieldReader turns one column's cells into doubles and extras, by rules that never change. What
# it notices on the way goes into Findings, from which Python grows the schema or explains a fault.

cimport cython
from libc.stdint cimport int64_t, uint32_t, uint64_t
from libcpp.vector cimport vector

from stochad._core.base.extras cimport Extras


# How a column is read. `stochad/data/fields.py` has those of each kind.
cpdef enum Rule:
    GAPS = 1        # a cell may be missing
    TEXT = 2        # text that is nothing else is a category
    TRIMS = 4       # text is trimmed, and may mark a gap or hold words
    VALUES = 8      # text may spell a truth value, a bare number or a time in ISO 8601
    NOTATION = 16   # and any usual spelling of a number, a time or a list
    ZEROS = 32      # "007" is not the id 7
    OWN_WORDS = 64  # words belong to their column, and a long text is read whole
    TIDIES = 128    # text loses invisible padding too, and has one spelling for the space


# What a column's cells have shown.
cpdef enum Sign:
    POINT = 1
    COMMA = 2
    EITHER_POINT = 4  # as in 1.234
    EITHER_COMMA = 8  # as in 1,234
    DAY_FIRST = 16
    MONTH_FIRST = 32
    EITHER_ORDER = 64
    WORDS = 128   # a text of several words
    UNIT = 256
    ABSENT = 512  # a row without the column


cdef enum:  # the outcomes of reading a cell
    DONE
    BAD     # `Findings.problem` says why
    NESTED  # `Findings.cell` is a dict, whose fields are still to be read
    VECTOR  # `Findings.cell` is a list of real numbers, and the column has no places for it
    IDS     # the same for whole numbers, which have been read as tokens


cdef struct Place:
    Py_ssize_t column  # in `Findings`
    uint64_t key       # the same or, for a name that has no column, a hash of the name


@cython.final
cdef class Findings:
    cdef readonly Extras extras
    cdef readonly bint learning    # only then does a column's first unit or text bind later rows
    cdef Py_ssize_t row            # the one in hand
    cdef readonly vector[int] signs  # for each column, and then for all names that have none
    cdef readonly vector[int64_t] balance  # texts that spell a value, less those that do not
    cdef readonly dict units       # by column, the first
    cdef readonly dict examples    # by column and sign, the first row and cell that showed it
    cdef bint has_signs
    cdef readonly bint has_news    # a sign that the schema would keep, or must answer
    cdef bint has_strangers           # a name that was passed over
    cdef vector[int64_t] visits    # for each column, the last visit that met it
    cdef int64_t visit             # counts the dicts read

    # Where the reading stopped.
    cdef readonly object name, cell
    cdef readonly str problem      # None if the schema only needs to grow

    # The round that first has a column was predicted without it, so its words are left out.
    cdef public Py_ssize_t quiet_row, quiet_column

    cdef int restart(self, bint learning) except -1
    cdef int note(self, Py_ssize_t column, int sign, int known, cell) except -1
    cdef int refuse(self, cell, str problem) except -1
    cpdef widen(self, Py_ssize_t width)


@cython.final
cdef class FieldReader:
    cdef int rules
    cdef int known                 # the signs that are no news
    cdef uint32_t decimal          # "." or ",", or 0 while it is open
    cdef int order                 # DAY_FIRST or MONTH_FIRST, or 0 while it is open
    cdef str unit
    cdef dict spelled              # the short words that are gaps or truth values
    cdef frozenset gap_codes       # the user's own
    cdef vector[double] gap_numbers
    cdef Py_ssize_t length         # of its vectors, or 0
    cdef Py_ssize_t reach          # how many columns after its own their first place lies

    cdef int read(self, cell, double* out, Findings found, Place place) except -1


cdef uint64_t category(str text) noexcept
