# Under `Auto` a cell is a finite number, a missing value, a category or a time, all as one double.
# A missing value is the plain quiet NaN. A category is a quiet NaN whose payload is a hash of its
# text, so no vocabulary is kept. A time is one with a tag and a count of milliseconds. So
# `cell >= cut` is false for all three.

from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy


cdef inline uint64_t bits_of(double cell) noexcept nogil:
    cdef uint64_t bits = 0
    memcpy(&bits, &cell, sizeof(double))
    return bits


cdef inline double boxed(uint64_t payload) noexcept nogil:
    cdef uint64_t bits = 0x7FF8000000000000ULL | payload
    cdef double cell = 0
    memcpy(&cell, &bits, sizeof(double))
    return cell


cdef inline bint is_number(double cell) noexcept nogil:
    return cell == cell


cdef inline uint64_t category_of(double cell) noexcept nogil:
    # For a cell that is not a number: 0 if it is missing, else the category's 48-bit hash.
    return bits_of(cell) & 0xFFFFFFFFFFFFULL


cdef inline double boxed_time(int64_t milliseconds) noexcept nogil:
    # Counted in UTC from the start of a Sunday, the day before 1 January of the year 1.
    return boxed(1ULL << 50 | <uint64_t>milliseconds)


cdef inline bint is_time(double cell) noexcept nogil:
    return bits_of(cell) >> 50 == 0x1FFF


cdef inline bint is_category(double cell) noexcept nogil:
    return not is_number(cell) and not is_time(cell) and category_of(cell) != 0


cdef inline int64_t milliseconds_of(double cell) noexcept nogil:
    return bits_of(cell) & 0x3FFFFFFFFFFFFULL


cdef inline bint is_missing(double cell) noexcept nogil:
    return not is_number(cell) and not is_time(cell) and category_of(cell) == 0
