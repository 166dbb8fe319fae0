"""Reads cells, and the common kinds of row. Python reads the rest, and explains the faults."""

cimport cython
from cpython.dict cimport PyDict_GetItemWithError
from libc.math cimport fabs, isinf
from libcpp.algorithm cimport stable_sort

from stochad._core.base.cells cimport bits_of, boxed, boxed_time, is_number
from stochad._core.base.random cimport scramble
from stochad._core.base.words cimport (
    IDEOGRAPH, MARK, MOST_WORDS, PyUnicode_DATA, PyUnicode_KIND, PyUnicode_READ, Word, next_word,
)

import re
import warnings
from datetime import datetime
from unicodedata import normalize

import numpy as np

from stochad._base.cells import NO_TEXT, plain_cell
from stochad._base.limits import MOST_ENTRIES

cdef object ARRAY = np.ndarray
cdef object DOUBLE = np.dtype(np.float64)
cdef tuple NUMBER_TYPES = (float, int, np.floating, np.bool_)
cdef dict SPELLED = dict.fromkeys(NO_TEXT, np.nan) | {
    spelling: float(truth == "true")
    for truth in ("true", "false") for spelling in (truth, truth.title(), truth.upper())
}
cdef object spells_number = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.A).fullmatch
cdef double EXACT = 2.0 ** 53
cdef Py_ssize_t NAME_WORDS = 4  # with more, a text is taken to be unique, and is no category
cdef uint64_t FREE_TEXT = 2     # the category of all such texts, and of all lists


cdef bint precedes(const Extra& one, const Extra& two) noexcept nogil:
    return one.row < two.row or (one.row == two.row and one.key < two.key)


@cython.final
cdef class Extras:
    """The words, tokens and keys of some rows, at a cost in proportion to what is present."""

    def __cinit__(self):
        self.texts = []

    cdef int add(self, Py_ssize_t row, uint64_t key, double value, str text) except -1:
        self.texts.append(text)
        self.entries.push_back(Extra(row, key, value, <PyObject*>text))
        return 0

    cdef int clear(self) except -1:
        if not self.entries.empty():
            self.entries.clear()
            self.starts.clear()
            self.texts = []
        return 0

    cpdef close(self, Py_ssize_t rows):
        """Put the entries of `rows` rows in an order that does not depend on the container."""
        cdef size_t index
        if self.entries.empty():
            return
        stable_sort(self.entries.begin(), self.entries.end(), precedes)
        self.starts.assign(<size_t>rows + 1, 0)
        for index in range(self.entries.size()):
            self.starts[min(self.entries[index].row + 1, rows)] += 1
        for index in range(<size_t>rows):
            self.starts[index + 1] += self.starts[index]


@cython.final
cdef class ExtrasCursor:
    def __cinit__(self):
        self.extras = Extras()


cdef uint64_t category(str text) noexcept:
    # Saved rows hold these hashes, so this function is part of the checkpoint format.
    cdef uint64_t state = 0
    cdef Py_UCS4 character
    for character in text:
        state = scramble(state ^ <uint64_t> character)
    return (scramble(state) >> 16) | 1


cdef inline int add_token(Extras extras, Place place, str text) except -1:
    return extras.add(place.row, scramble(place.column) ^ category(text), 1, text)


cdef bint read_whole_number(cell, double* out, Extras extras, Place place) except -1:
    try:
        out[0] = cell
    except OverflowError:
        return False
    if extras is not None and fabs(out[0]) >= EXACT and int(out[0]) != cell:
        add_token(extras, place, str(cell))  # so that long ids stay distinct
    return True


cdef double read_time(moment) except? -1:
    cdef long long seconds = moment.toordinal() * 86400 + (
        moment.hour * 3600 + moment.minute * 60 + moment.second
    )
    if moment.tzinfo is not None and (offset := moment.utcoffset()):
        seconds -= int(offset.total_seconds())
    return boxed_time(seconds * 1000 + moment.microsecond // 1000)


cdef bint read_spelled(str text, double* out, Extras extras, Place place) except -1:
    # A number or a time, if `text` spells one.
    if len(text) >= 10 and text[4] == "-" and text[7] == "-":
        try:
            out[0] = read_time(datetime.fromisoformat(text))
        except ValueError:
            return False
        return True
    if len(text) > 300 or not spells_number(text):
        return False
    out[0] = float(text) + 0.0
    if fabs(out[0]) >= EXACT and text.lstrip("+-").isdigit():
        return read_whole_number(int(text), out, extras, place)
    if text[0] == "0" and out[0] != 0 and text.isdigit():
        add_token(extras, place, text)  # 007 is not the id 7
    return not isinf(out[0])


cdef int read_words(str text, double* out, Extras extras, Place place) except -1:
    cdef PyObject* raw = <PyObject*>text
    cdef Word word
    cdef Py_ssize_t words = 0, marks = 0, end = 0
    cdef bint several = False, may_pass_limit = len(text) > MOST_WORDS
    word.stop = 0
    while words + marks <= MOST_WORDS and next_word(raw, &word):
        words += word.role != MARK
        marks += word.role == MARK
        # Hyphens, stops and underscores join the parts of one name.
        several |= word.start > end or word.role == IDEOGRAPH or (
            word.role == MARK
            and PyUnicode_READ(PyUnicode_KIND(raw), PyUnicode_DATA(raw), word.start)
            not in (45, 46, 95)
        )
        end = word.stop
        if several and words > NAME_WORDS and not may_pass_limit:
            break
    if words + marks > MOST_WORDS:
        warnings.warn(f"only the first {MOST_WORDS} words and marks of a cell are read")
    out[0] = boxed(FREE_TEXT if several and words > NAME_WORDS else category(text))
    return extras.add(place.row, place.column, 0, text) if several and words > 1 else 0


cdef int read_text(str text, double* out, Extras extras, Place place) except -1:
    text = text.strip()
    if not text.isascii():
        text = normalize("NFC", text)
    if len(text) <= 5 and (value := SPELLED.get(text)) is not None:
        out[0] = value
    elif not ("+" <= text[0] <= "9" and read_spelled(text, out, extras, place)):
        read_words(text, out, extras, place)
    return 0


cdef bint read_cell(cell, Reading reading, double* out, Extras extras, Place place) except -1:
    cdef double number
    if type(cell) is float:
        number = cell
    elif isinstance(cell, int):
        return read_whole_number(cell, out, extras if reading == ANYTHING else None, place)
    elif isinstance(cell, str) and reading == ANYTHING:
        read_text(str.__str__(cell), out, extras, place)
        return True
    elif cell is None or isinstance(cell, str):
        out[0] = boxed(0 if cell is None else category(str.__str__(cell)))
        return reading != NUMBERS
    elif isinstance(cell, NUMBER_TYPES):
        number = float(cell)
    else:
        return read_other(cell, reading, out, extras, place)
    out[0] = number if number == number else boxed(0)
    return not isinf(number) and (reading != NUMBERS or number == number)


cdef bint read_other(cell, Reading reading, double* out, Extras extras, Place place) except -1:
    try:
        cell = plain_cell(cell, reading == ANYTHING)
    except ValueError:
        return False
    if isinstance(cell, datetime):
        out[0] = read_time(cell)
    elif type(cell) is list:
        out[0] = boxed(FREE_TEXT)
        for token in cell:
            add_token(extras, place, token)
    else:
        return read_cell(cell, reading, out, extras, place)
    return True


cdef bint read_keyed(name, cell, Extras extras, Py_ssize_t row) except -1:
    # A cell that has no column of its own.
    cdef str title = str(name)
    cdef Place place = Place(row, category(title) << 16)
    cdef double value = 0
    if not read_cell(cell, ANYTHING, &value, extras, place):
        return False
    if is_number(value) and value != 0:
        extras.add(row, place.column, value, title)
    elif not is_number(value) and bits_of(value) != bits_of(boxed(0)):
        extras.add(row, scramble(place.column) ^ bits_of(value), 1, title)
    return True


@cython.final
cdef class RowReader:
    """Reads rows of known columns."""

    def __init__(self, list readings not None, tuple names, bint full, bint sparse):
        if not readings or (names is not None and len(names) > len(readings)):
            raise ValueError("the names do not fit the width")
        self.readings = readings
        self.width = len(readings)
        self.full = full
        self.sparse = sparse
        self.places = None if names is None else {name: i for i, name in enumerate(names)}

    cdef bint read(self, object x, double* out, Extras extras, Py_ssize_t row) except -1:
        cdef Py_ssize_t column, found = 0
        cdef PyObject* known
        if type(x) is dict:
            if self.places is None or len(<dict>x) > MOST_ENTRIES:
                return False
            for column in range(self.width):
                out[column] = boxed(0)
            for name, cell in (<dict>x).items():
                if (known := PyDict_GetItemWithError(self.places, name)) != NULL:
                    column, found = <object>known, found + 1
                    if not read_cell(
                        cell, self.readings[column], out + column, extras, Place(row, column)
                    ):
                        return False
                elif not (self.full and read_keyed(name, cell, extras, row)):
                    return False
            return found == self.width or self.readings[0] != NUMBERS
        if self.sparse:
            return False
        if type(x) is ARRAY:
            kind = x.dtype
            if kind is not DOUBLE and kind.kind not in "fiubOU":
                return False
            x = x.tolist()
        if type(x) is not list and type(x) is not tuple:
            if self.width > 1 or not (x is None or isinstance(x, (float, int, str, np.number))):
                return False
            return read_cell(x, self.readings[0], out, extras, Place(row, 0))
        if len(x) != self.width:
            return False
        for cell in x:
            if found == self.width or not read_cell(
                cell, self.readings[found], out + found, extras, Place(row, found)
            ):
                return False
            found += 1
        return found == self.width

    def read_rows(self, list rows not None, double[:, ::1] out, Extras extras not None):
        """Returns where it stopped: the end, or a bad row."""
        cdef Py_ssize_t row = 0
        if out.shape[1] != self.width:
            raise ValueError("the table does not fit the reader")
        while row < min(len(rows), out.shape[0]):
            if not self.read(rows[row], &out[row, 0], extras, row):
                break
            row += 1
        return row


cdef class RowCursor:
    """Where the loop leaves the round's row as the user gave it, for the user's own models."""


def read_column(
    list cells not None, double[:] out, Py_ssize_t column, Reading reading, Extras extras not None
):
    """Read one column's cells into `out`. Returns where it stopped: the end, or a bad cell."""
    cdef Py_ssize_t row = 0
    while row < min(len(cells), out.shape[0]):
        if not read_cell(cells[row], reading, &out[row], extras, Place(row, column)):
            break
        row += 1
    return row
