# Reads the digits of a number, with either decimal mark and with marks between groups of digits.

from cpython.conversion cimport PyOS_string_to_double
from cpython.object cimport PyObject
from libc.stdint cimport uint32_t, uint64_t
from libc.stdio cimport snprintf

from stochad._core.base.words cimport PyUnicode_DATA, PyUnicode_KIND, PyUnicode_READ

cdef extern from *:
    """
    static const double EXACT_TENS[] = {
        1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11,
        1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    """
    const double* EXACT_TENS

cdef enum:
    MOST_DIGITS = 300
    LAST_EXACT_TEN = 22


cdef struct Digits:
    double value
    uint32_t decimal   # the decimal mark that they show or imply, or 0
    uint32_t doubtful  # the mark in "1.234" or "1,234", which may part decimals or thousands, or 0
    bint is_whole      # whether there are only digits
    bint is_bare       # whether Python's `float` reads them so


cdef inline bint is_digit(uint32_t c) noexcept nogil:
    return <uint32_t>(c - c'0') < 10


cdef inline bint is_decimal_mark(uint32_t c) noexcept nogil:
    return c == c'.' or c == c','


cdef inline bint is_mark(uint32_t c) noexcept nogil:
    return is_decimal_mark(c) or c == c' ' or c == c"'"


cdef inline bint read_exponent(
    PyObject* text, Py_ssize_t place, Py_ssize_t stop, int* exponent
) noexcept nogil:
    cdef int kind = PyUnicode_KIND(text)
    cdef const void* data = PyUnicode_DATA(text)
    cdef uint32_t c, sign
    if stop - place < 2 or PyUnicode_READ(kind, data, place) | 32 != c'e':
        return False
    sign = PyUnicode_READ(kind, data, place + 1)
    place += 2 if sign == c'+' or sign == c'-' else 1
    if place == stop:
        return False
    while place < stop:
        c = PyUnicode_READ(kind, data, place)
        if not is_digit(c):
            return False
        exponent[0] = min(exponent[0] * 10 + <int>(c - c'0'), 99_999)
        place += 1
    if sign == c'-':
        exponent[0] = -exponent[0]
    return True


cdef inline double scaled(char* digits, int count, uint64_t whole, int exponent) except? -1:
    # Both factors are exact, so one rounding gives the nearest double (Clinger, 1990).
    if count <= 19 and whole < 1ULL << 53 and -LAST_EXACT_TEN <= exponent <= LAST_EXACT_TEN:
        if exponent < 0:
            return whole / EXACT_TENS[-exponent]
        return whole * EXACT_TENS[exponent]
    snprintf(digits + count, 16, "e%d", exponent)
    return PyOS_string_to_double(digits, NULL, NULL)


cdef inline bint read_digits(
    PyObject* text, Py_ssize_t place, Py_ssize_t stop, uint32_t decimal, Digits* out
) except -1:
    # Reads an unsigned number that fills `text[place:stop]`. `decimal` settles a doubtful mark.
    cdef int kind = PyUnicode_KIND(text)
    cdef const void* data = PyUnicode_DATA(text)
    cdef char digits[MOST_DIGITS + 16]
    cdef int count = 0, exponent = 0
    cdef int run = 0, first_run = 0  # digits since the last mark, and before the first
    cdef uint32_t c, last = 0, group = 0  # the last mark, and the one before it
    cdef uint64_t whole = 0
    cdef bint may_group, ends_in_group
    if stop - place > MOST_DIGITS:
        return False
    while place < stop:
        c = PyUnicode_READ(kind, data, place)
        if is_digit(c):
            digits[count] = <char>c
            whole = whole * 10 + (c - c'0')
            count += 1
            run += 1
        elif not is_mark(c):
            break
        elif last == 0:
            first_run = run
            last = c
            run = 0
        # In India, all groups but the last have two digits.
        elif (group == 0 or group == last) and (run == 3 or (run == 2 and c == last == c',')):
            group = last
            last = c
            run = 0
        else:
            return False
        place += 1
    if count == 0 or (place < stop and not read_exponent(text, place, stop, &exponent)):
        return False

    may_group = 1 <= first_run <= 3 and digits[0] != c'0' and place == stop
    ends_in_group = last != 0 and (last == group or not is_decimal_mark(last))
    if (group or ends_in_group) and not may_group:
        return False
    if ends_in_group and (run != 3 or (group != 0 and group != last)):
        return False
    if last == c',' and run == 0:
        return False
    out.is_whole = last == 0 and place == stop
    out.is_bare = group == 0 and (last == 0 or last == c'.')
    out.decimal = out.doubtful = 0
    if is_decimal_mark(last) and group == 0 and may_group and run == 3:
        out.doubtful = last
        ends_in_group = last != decimal
    elif is_decimal_mark(last) and ends_in_group:
        out.decimal = c'.' if last == c',' else c','
    elif is_decimal_mark(last):
        out.decimal = last
    if last != 0 and not ends_in_group:
        exponent -= run
    out.value = scaled(digits, count, whole, exponent)
    return True
