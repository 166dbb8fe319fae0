"""Reads rows, as dicts or as sequences, into doubles and extras."""

cimport cython
from cpython.dict cimport PyDict_GetItemWithError
from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject

from stochad._core.base.cells cimport bits_of, boxed, is_number
from stochad._core.base.fields cimport ABSENT, BAD, DONE, IDS, NESTED, VECTOR, Place, category
from stochad._core.base.random cimport scramble

from collections.abc import Mapping

import numpy as np

from stochad._base.cells import parts_of
from stochad._base.limits import MOST_DEPTH, MOST_ENTRIES

cdef enum:
    UNUSED = -1
    UNKNOWN = -2
    SHORT_LIST = 64
    ROWS_BETWEEN_SIGNALS = 4096

cdef object ARRAY = np.ndarray
cdef object DOUBLE = np.dtype(np.float64)
cdef Py_ssize_t MOST_KEYS = MOST_ENTRIES
cdef Py_ssize_t DEEPEST = MOST_DEPTH


@cython.final
cdef class RowReader:
    """Reads rows of known columns."""

    def __init__(
        self, list fields not None, list names not None, list by_place not None,
        list expected not None, unused, bint may_lack, FieldReader hashed,
    ):
        cdef FieldReader field
        self.width = len(fields)
        if not self.width or len(names) > self.width:
            raise ValueError("the names do not fit the width")
        if not all(0 <= column < len(names) for column in by_place + expected):
            raise ValueError("a column is out of range")
        for column, field in enumerate(fields):
            if field is None or not 0 <= field.reach <= self.width - column - field.length:
                raise ValueError("a vector's places are out of range")
        if hashed is not None and hashed.length:
            raise ValueError("a name that has no column has no places")
        self.fields = list(fields)
        self.names = list(names)
        self.columns = dict.fromkeys(unused, UNUSED)
        self.columns.update(zip(names, range(len(names))))
        self.by_place = by_place
        self.expected = expected
        self.may_lack = may_lack
        self.hashed = hashed

    cdef bint read(self, x, double* out, Findings found) except -1:
        cdef Py_ssize_t place, count = self.by_place.size()
        found.widen(self.width)
        if type(x) is dict:
            if not read_dict(self, x, out, found):
                return False
            # Python knows how pandas renames columns, and warns of a row that is all strange.
            return not (found.has_news or found.has_strangers and lacks_any(self, found))
        if type(x) is ARRAY:
            kind = x.dtype
            if kind is not DOUBLE and kind.kind not in "fiubOU":
                return False
            x = x.tolist()
        clear(out, self.width)
        if type(x) is list or type(x) is tuple:
            if count == 0 or len(x) != count:
                return False
            for place in range(count):
                if not read_cell(self, self.by_place[place], x[place], out, found):
                    return False
        elif count != 1 or not (x is None or isinstance(x, (float, int, str, np.number))):
            return False
        elif not read_cell(self, self.by_place[0], x, out, found):
            return False
        return not found.has_news

    def read_dicts(
        self, list rows not None, Py_ssize_t start, double[:, ::1] out, Findings found not None
    ):
        """Read from row `start` into `out`, which begins there. Returns the row that stopped it."""
        cdef Py_ssize_t row = start
        cdef size_t before
        check_room(self, out, found)
        while row < min(len(rows), start + out.shape[0]):
            before = begin_row(found, row)
            if not read_dict(self, <dict?>rows[row], &out[row - start, 0], found):
                found.extras.keep_first(before)
                break
            row += 1
        return row

    def read_lines(
        self, lines, vector[Py_ssize_t] places, vector[Py_ssize_t] columns, Py_ssize_t start,
        double[:, ::1] out, Findings found not None,
    ):
        """The same for sequences, from `start` on, whose cells at `places` go to `columns`."""
        cdef Py_ssize_t row = start
        cdef size_t index, before
        check_room(self, out, found)
        if places.size() != columns.size() or not all([0 <= c < len(self.names) for c in columns]):
            raise ValueError("a column is out of range")
        for line in lines:
            if row - start == out.shape[0]:
                break
            before = begin_row(found, row)
            for index in range(places.size()):
                with cython.boundscheck(True):
                    cell = line[places[index]]
                if not read_cell(self, columns[index], cell, &out[row - start, 0], found):
                    found.extras.keep_first(before)
                    return row
            row += 1
        return row


cdef RowReader reader_of_numbers(Py_ssize_t width):
    columns = list(range(width))
    fields = [FieldReader(0)] * width
    return RowReader(fields, columns, columns, columns, (), False, None)


cdef int check_room(RowReader reader, double[:, ::1] out, Findings found) except -1:
    if out.shape[1] != reader.width:
        raise ValueError("the table does not fit the reader")
    found.widen(reader.width)
    return 0


cdef inline Py_ssize_t begin_row(Findings found, Py_ssize_t row) except -1:
    if row % ROWS_BETWEEN_SIGNALS == 0:
        PyErr_CheckSignals()
    found.row = row
    return found.extras.entries.size()


cdef inline void clear(double* out, Py_ssize_t width) noexcept:
    cdef Py_ssize_t column
    for column in range(width):
        out[column] = boxed(0)


cdef inline bint stop(Findings found, name, cell, str problem) noexcept:
    found.name = name
    found.cell = cell
    found.problem = problem
    return False


cdef inline bint read_cell(
    RowReader reader, Py_ssize_t column, cell, double* out, Findings found
) except -1:
    cdef size_t before = found.extras.entries.size()
    cdef int outcome = (<FieldReader>reader.fields[column]).read(
        cell, out + column, found, Place(column, column)
    )
    if found.row == found.quiet_row and column >= found.quiet_column:
        found.extras.keep_first(before)
    if outcome == DONE:
        return True
    if outcome == BAD:
        return stop(found, reader.names[column], found.cell, found.problem)
    if outcome == NESTED or found.learning and (outcome == VECTOR or is_vector(found.cell)):
        return stop(found, reader.names[column], found.cell, None)
    return True


cdef bint is_vector(list numbers) except -1:
    # A long list of whole numbers that all differ is a bag of ids.
    return len(numbers) <= SHORT_LIST or len(set(numbers)) < len(numbers)


cdef bint read_dict(RowReader reader, dict row, double* out, Findings found) except -1:
    cdef Py_ssize_t column
    if len(row) > MOST_KEYS:
        return stop(found, None, None, f"it has over {MOST_KEYS:,} keys, the limit")
    clear(out, reader.width)
    found.visit += 1
    for name, cell in row.items():
        if not read_named(reader, name, cell, out, found, 0):
            return False
    for column in reader.expected:
        if found.visits[column] == found.visit:
            continue
        if not reader.may_lack:
            return stop(found, None, None, f"column {reader.names[column]!r} is missing")
        if found.learning:
            found.note(column, ABSENT, 0, None)
    return True


cdef bint lacks_any(RowReader reader, Findings found) noexcept:
    cdef Py_ssize_t column
    for column in reader.expected:
        if found.visits[column] != found.visit:
            return True
    return reader.expected.empty()


cdef bint read_named(
    RowReader reader, name, cell, double* out, Findings found, Py_ssize_t depth
) except -1:
    cdef PyObject* known = PyDict_GetItemWithError(reader.columns, name)
    cdef Py_ssize_t column = UNKNOWN if known == NULL else <object>known
    if column == UNUSED:
        return True
    if reader.may_lack and is_nested(cell):
        return read_parts(reader, name, dict(cell), out, found, depth)
    if column >= 0:
        found.visits[column] = found.visit
        return read_cell(reader, column, cell, out, found)
    if reader.hashed is not None:
        return read_hashed(reader, name, cell, out, found, depth)
    if found.learning or not reader.may_lack:
        return stop(found, name, None, None)
    found.has_strangers = True
    return True


cdef inline bint is_nested(cell) except -1:
    if cell is None or isinstance(cell, (float, str, int, list)):
        return False
    return isinstance(cell, Mapping)


cdef bint read_parts(
    RowReader reader, name, cell, double* out, Findings found, Py_ssize_t depth
) except -1:
    if depth == DEEPEST:
        return stop(found, name, None, f"nested more than {DEEPEST} deep, the limit")
    if len(cell) > MOST_KEYS:
        return stop(found, name, None, f"an object of over {MOST_KEYS:,} fields, the limit")
    for part_name, part in parts_of(name, cell):
        if not read_named(reader, part_name, part, out, found, depth + 1):
            return False
    return True


cdef bint read_hashed(
    RowReader reader, name, cell, double* out, Findings found, Py_ssize_t depth
) except -1:
    cdef str title = str(name)
    cdef Place place = Place(found.signs.size() - 1, category(title) << 16)
    cdef size_t before = found.extras.entries.size()
    cdef double value = 0
    cdef int outcome = reader.hashed.read(cell, &value, found, place)
    if outcome == BAD:
        return stop(found, name, found.cell, found.problem)
    if outcome != DONE and outcome != IDS:
        return read_parts(reader, name, found.cell, out, found, depth)
    if is_number(value) and value != 0:
        found.extras.add(found.row, place.key, value, title)
    elif not is_number(value) and bits_of(value) != bits_of(boxed(0)):
        found.extras.add(found.row, scramble(place.key) ^ bits_of(value), 1, title)
    if found.row == found.quiet_row:
        found.extras.keep_first(before)
    return True


cdef class RowCursor:
    """Where the loop leaves the round's row as the user gave it, for the user's own models."""
