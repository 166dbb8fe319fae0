"""What a cell means. No other code turns one into a double or a token."""

cimport cython
from cpython.object cimport PyObject
from libc.math cimport NAN, fabs, floor, isinf
from libc.stdint cimport INT64_MIN

from stochad._core.base.cells cimport boxed, boxed_time, is_number, is_time, milliseconds_of
from stochad._core.base.digits cimport Digits, is_digit, is_mark, read_digits
from stochad._core.base.random cimport scramble
from stochad._core.base.words cimport (
    IDEOGRAPH, MARK, PyUnicode_DATA, PyUnicode_KIND, PyUnicode_READ, Word, next_word,
)

from datetime import datetime
from unicodedata import normalize

import numpy as np

from stochad._base.amounts import PLAIN_CHARACTERS, affixes_of, conversion
from stochad._base.cells import (
    INFINITE, MISSING, NO_NUMBER, NO_TEXT, NOT_A_NUMBER, in_any_case, plain_cell, spelled_list,
    tidy, token_of,
)
from stochad._base.limits import MOST_CHARACTERS, MOST_ENTRIES
from stochad._base.times import TwoOrders, spelled_time

cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)

cdef enum:
    NO_VALUE = 99      # in place of an outcome: the text spells no such value
    LONGEST_WORD = 5   # of those that are gaps or truth values
    LONGEST_VALUE = 60  # of an amount or a time
    NAME_WORDS = 4     # with more, a text is taken to be unique, and is no category
    FREE_TEXT = 2      # the category of all such texts, and of all lists
    FIRST_WORDS = 2000  # those that are read without OWN_WORDS, counting marks
    ALL_WORDS = 0x7FFFFFFF

cdef double EXACT = 2.0 ** 53
cdef Py_ssize_t LONGEST_TEXT = MOST_CHARACTERS
cdef tuple NUMBER_TYPES = (np.floating, np.bool_)
cdef int DOUBTS = EITHER_POINT | EITHER_COMMA | EITHER_ORDER

cdef dict GAP_WORDS = dict.fromkeys(NO_TEXT, np.nan)
cdef dict VALUE_WORDS = (
    GAP_WORDS
    | dict.fromkeys(["true", "True", "TRUE"], 1.0)
    | dict.fromkeys(["false", "False", "FALSE"], 0.0)
)
cdef dict NOTATION_WORDS = (
    dict.fromkeys(in_any_case(NO_TEXT | NO_NUMBER), np.nan)
    | dict.fromkeys(in_any_case(["true"]), 1.0)
    | dict.fromkeys(in_any_case(["false"]), 0.0)
)


cdef uint64_t category(str text) noexcept:
    # Saved rows hold these hashes, so this function is part of the checkpoint format.
    cdef uint64_t state = 0
    cdef Py_UCS4 character
    for character in text:
        state = scramble(state ^ <uint64_t> character)
    return (scramble(state) >> 16) | 1


@cython.final
cdef class Findings:
    """What reading some rows has shown. With `keeps_examples` it can name where."""

    def __init__(self, bint learning, bint keeps_examples):
        self.extras = Extras()
        self.learning = learning
        self.units = {}
        self.examples = {} if keeps_examples else None
        self.quiet_row = -1
        self.widen(0)

    cpdef widen(self, Py_ssize_t width):
        """Make room for `width` columns."""
        if self.signs.size() <= <size_t>width:
            self.signs.resize(width + 1)
            self.balance.resize(width + 1)
            self.visits.resize(width + 1)

    cdef int restart(self, bint learning) except -1:
        self.extras.clear()
        self.learning = learning
        self.has_news = self.has_strangers = False
        if self.has_signs:
            self.signs.assign(self.signs.size(), 0)
            self.units.clear()
            self.has_signs = False
        return 0

    cdef int note(self, Py_ssize_t column, int sign, int known, cell) except -1:
        # The last entry stands for many names, so it keeps nothing.
        if self.signs[column] & sign or <size_t>column + 1 == self.signs.size():
            return 0
        self.signs[column] |= sign
        self.has_signs = True
        if not sign & known and (self.learning or sign & DOUBTS):
            self.has_news = True
        if self.examples is not None:
            self.examples[column, sign] = self.row, cell
        return 0

    cdef int refuse(self, cell, str problem) except -1:
        self.cell = cell
        self.problem = problem
        return BAD


cdef inline int add_token(Findings found, Place place, str text) except -1:
    return found.extras.add(found.row, scramble(place.key) ^ category(text), 1, text)


@cython.final
cdef class FieldReader:
    """Reads one column. `known` has the signs that its `Field` already answers for."""

    def __init__(
        self, int rules, tuple gap_codes=(), str decimal=None, str date_order=None, str unit=None,
        int known=0, Py_ssize_t length=0, Py_ssize_t reach=0,
    ):
        cdef Findings found = Findings(False, False)
        cdef double number
        self.rules = rules
        self.decimal = {None: 0, "point": ord("."), "comma": ord(",")}[decimal]
        self.order = {None: 0, "dmy": DAY_FIRST, "mdy": MONTH_FIRST}[date_order]
        self.unit = unit
        self.length = length
        self.reach = reach
        self.known = known | EITHER_POINT
        if rules & TEXT or self.decimal:
            self.known |= EITHER_COMMA | EITHER_ORDER
        self.spelled = GAP_WORDS
        if rules & VALUES:
            self.spelled = NOTATION_WORDS if rules & NOTATION else VALUE_WORDS
        self.gap_codes = frozenset(gap_codes)
        for code in gap_codes:
            if rules & VALUES and code:
                if read_signed(self, code, &number, found, Place(0, 0)) == DONE:
                    if is_number(number):
                        self.gap_numbers.push_back(number)

    @property
    def takes_numbers_as_they_are(self):
        """Whether a finite number below 2^53 is its own encoding."""
        return self.gap_numbers.empty() and not spells_numbers_out(self)

    def value_of(self, cell):
        """One cell's double, or None if it is refused or nested; its signs; and its unit."""
        cdef Findings found = Findings(True, False)
        cdef double value = 0
        if self.length:
            raise ValueError("a vector has no single value")
        found.widen(1)
        outcome = self.read(cell, &value, found, Place(0, 0))
        return value if outcome == DONE else None, found.signs[0], found.units.get(0)

    cdef int read(self, cell, double* out, Findings found, Place place) except -1:
        if type(cell) is str:
            return read_text(self, cell, out, found, place)
        if isinstance(cell, float):
            return read_number(self, cell, cell, out, found, place)
        if isinstance(cell, int):
            return read_whole_number(self, cell, out, found, place)
        if cell is None:
            return read_gap(self, cell, out, found)
        if isinstance(cell, str):
            return read_text(self, str.__str__(cell), out, found, place)
        if isinstance(cell, NUMBER_TYPES):
            return read_number(self, float(cell), cell, out, found, place)
        return read_other(self, cell, out, found, place)


cdef inline bint spells_numbers_out(FieldReader field) noexcept:
    # In a column of text, 7 is the category "7".
    return field.rules & (TRIMS | VALUES) == TRIMS


cdef inline int read_gap(FieldReader field, cell, double* out, Findings found) except -1:
    out[0] = boxed(0)
    return DONE if field.rules & GAPS else found.refuse(cell, MISSING)


cdef inline int read_number(
    FieldReader field, double number, cell, double* out, Findings found, Place place
) except -1:
    cdef size_t index
    if not is_number(number):
        return read_gap(field, cell, out, found)
    if isinf(number):
        return found.refuse(cell, INFINITE)
    for index in range(field.gap_numbers.size()):
        if number == field.gap_numbers[index]:
            return read_gap(field, cell, out, found)
    if spells_numbers_out(field):
        return read_text(field, str(plain_cell(cell)), out, found, place)
    out[0] = number
    return DONE


cdef int read_whole_number(
    FieldReader field, cell, double* out, Findings found, Place place
) except -1:
    cdef double number
    try:
        number = cell
    except OverflowError:
        return found.refuse(cell, INFINITE)
    if field.rules & VALUES and fabs(number) >= EXACT and int(number) != cell:
        add_token(found, place, str(cell))  # so that long ids stay distinct
    return read_number(field, number, cell, out, found, place)


cdef int read_other(FieldReader field, cell, double* out, Findings found, Place place) except -1:
    if type(cell) is not list or len(<list>cell) > MOST_ENTRIES or not is_plain_list(cell):
        try:
            cell = plain_cell(cell)
        except ValueError as error:
            return found.refuse(cell, f"{error}; convert or drop it")
    if not isinstance(cell, (datetime, list, set, dict)):
        return field.read(cell, out, found, place)
    if field.rules & (TEXT | TRIMS) != TEXT | TRIMS:
        return found.refuse(cell, NOT_A_NUMBER)
    if isinstance(cell, datetime):
        if spells_numbers_out(field):
            return read_text(field, str(cell), out, found, place)
        out[0] = boxed_moment(cell)
        return DONE
    if isinstance(cell, dict):
        found.cell = cell
        return NESTED
    out[0] = boxed(FREE_TEXT)
    if isinstance(cell, list) and holds_numbers(cell):
        return read_vector(field, cell, out, found, place)
    return read_tokens(cell, found, place)


cdef bint is_plain_list(list entries) noexcept:
    for entry in entries:
        if not (type(entry) is float or type(entry) is str or type(entry) is int):
            return False
    return True


cdef bint holds_numbers(list entries) noexcept:
    cdef bint found = False
    for entry in entries:
        if isinstance(entry, (float, int)):
            found = True
        elif entry is not None:
            return False
    return found


cdef int read_tokens(entries, Findings found, Place place) except -1:
    for entry in entries:
        try:
            token = entry if type(entry) is str else token_of(entry)
        except ValueError as error:
            return found.refuse(entries, f"{error}; convert or drop it")
        if token:
            add_token(found, place, token)
    return DONE


cdef int read_vector(
    FieldReader field, list entries, double* out, Findings found, Place place
) except -1:
    cdef Py_ssize_t index, length = len(entries)
    cdef bint whole = True
    cdef double number
    for index in range(length):
        entry = entries[index]
        try:
            number = boxed(0) if entry is None else <double>entry
        except OverflowError:
            return found.refuse(entries, f"a list with an entry that is {INFINITE}")
        if isinf(number):
            return found.refuse(entries, f"a list with an entry that is {INFINITE}")
        if is_number(number):
            whole &= number == floor(number)
        else:
            number = boxed(0)
        if length == field.length:
            out[field.reach + index] = number
    if whole:
        read_tokens(entries, found, place)
    if field.length == 0:
        found.cell = entries
        return IDS if whole else VECTOR
    if length != field.length and not whole:
        return found.refuse(
            entries, f"a list of {length:,} numbers, but the column's lists have {field.length:,}"
        )
    return DONE


cdef double boxed_moment(moment) except? -1:
    cdef long long seconds = moment.toordinal() * 86400 + (
        moment.hour * 3600 + moment.minute * 60 + moment.second
    )
    if moment.tzinfo is not None:
        offset = moment.utcoffset()
        if offset:
            seconds -= int(offset.total_seconds())
    return boxed_time(seconds * 1000 + moment.microsecond // 1000)


def box_times(const int64_t[:] milliseconds, double[:] out):
    """Put NumPy's times, counted from 1970, into `out`. False if one has no year of 1 to 9999."""
    cdef int64_t day = 86_400_000
    cdef int64_t epoch = datetime(1970, 1, 1).toordinal() * day
    cdef int64_t end = (datetime.max.toordinal() + 1) * day
    cdef Py_ssize_t row
    for row in range(min(milliseconds.shape[0], out.shape[0])):
        if milliseconds[row] == INT64_MIN:
            out[row] = boxed(0)
        elif day - epoch <= milliseconds[row] < end - epoch:
            out[row] = boxed_time(milliseconds[row] + epoch)
        else:
            return False
    return True


def moments(const double[:] cells):
    """The milliseconds of each encoded cell that is a time, and NaN for the others."""
    result = np.empty(cells.shape[0])
    cdef double[::1] out = result
    cdef Py_ssize_t row
    for row in range(cells.shape[0]):
        out[row] = milliseconds_of(cells[row]) if is_time(cells[row]) else NAN
    return result


cdef inline bint is_tidy(str text) noexcept:
    cdef Py_ssize_t length = len(text)
    return PyUnicode_IS_ASCII(text) and (length == 0 or (text[0] > " " and text[length - 1] > " "))


cdef int read_text(FieldReader field, str text, double* out, Findings found, Place place) except -1:
    cdef int outcome
    if field.rules & (TRIMS | TIDIES) and not is_tidy(text):
        if field.rules & TIDIES:
            text = tidy(text)
        else:
            text = normalize("NFC", text.strip())
    if field.gap_codes and text in field.gap_codes:
        return read_gap(field, text, out, found)
    if not field.rules & TRIMS:
        if not field.rules & TEXT:
            return found.refuse(text, NOT_A_NUMBER)
        out[0] = boxed(category(text))
        return DONE
    if field.rules & VALUES and len(text) > 0:
        outcome = read_signed(field, text, out, found, place)
        if outcome != NO_VALUE:
            return outcome
    if len(text) <= LONGEST_WORD:
        value = field.spelled.get(text)
        if value is not None:
            return read_number(field, value, text, out, found, place)
    if field.rules & VALUES:
        outcome = read_spelled(field, text, out, found, place)
        if outcome != NO_VALUE:
            return outcome
    if not field.rules & TEXT:
        is_infinite = text.lower().lstrip("+-") in ("inf", "infinity")
        return found.refuse(text, INFINITE if is_infinite else NOT_A_NUMBER)
    found.balance[place.column] -= 1
    return read_words(field, text, out, found, place)


cdef int read_signed(
    FieldReader field, str text, double* out, Findings found, Place place
) except -1:
    # Digits with at most a sign before them, as nearly all numbers in a file are.
    cdef Digits digits
    cdef Py_UCS4 first = text[0]
    cdef Py_ssize_t start = first == "-" or first == "+"
    cdef uint32_t decimal = field.decimal or c'.'
    if not read_digits(<PyObject*>text, start, len(text), decimal, &digits):
        return NO_VALUE
    if not (digits.is_bare or field.rules & NOTATION):
        return NO_VALUE
    if digits.is_whole and digits.value >= EXACT:
        found.balance[place.column] += 1
        return read_whole_number(field, int(text), out, found, place)
    if digits.is_whole and first == "0" and digits.value != 0 and field.rules & ZEROS:
        add_token(found, place, text)
    return take_digits(field, &digits, -1 if first == "-" else 1, text, out, found, place)


cdef inline int take_digits(
    FieldReader field, const Digits* digits, double factor, str text, double* out, Findings found,
    Place place,
) except -1:
    cdef double number = factor * digits.value + 0.0
    if isinf(number) and field.rules & TEXT:
        return NO_VALUE  # such as the hexadecimal id 12e45678
    found.balance[place.column] += 1
    if field.rules & NOTATION and digits.decimal:
        found.note(place.column, POINT if digits.decimal == c'.' else COMMA, field.known, text)
    if field.rules & NOTATION and digits.doubtful == c'.':
        found.note(place.column, EITHER_POINT, field.known, text)
    if digits.doubtful == c',':
        found.note(place.column, EITHER_COMMA, field.known, text)
        if not field.decimal:
            out[0] = boxed(category(text))
            return DONE
    return read_number(field, number, text, out, found, place)


cdef int read_spelled(
    FieldReader field, str text, double* out, Findings found, Place place
) except -1:
    # A time, an amount or a list. Most text has too few digits to be worth a closer look.
    cdef Py_ssize_t length = len(text), digit_count = 0
    cdef bint has_marks = False
    cdef Py_UCS4 character
    cdef int outcome
    if length >= 10 and text[4] == "-" and text[7] == "-" and field.rules & TEXT:
        # Python takes any character to start the clock, and so would read an id as a time.
        if length == 10 or text[10] in "T " or not field.rules & NOTATION:
            try:
                out[0] = boxed_moment(datetime.fromisoformat(text))
                found.balance[place.column] += 1
                return DONE
            except ValueError:
                pass
    if not field.rules & NOTATION:
        return NO_VALUE
    if text[0] == "[" and text[length - 1] == "]" and length <= LONGEST_TEXT:
        entries = spelled_list(text)
        if entries is not None:
            return read_other(field, entries, out, found, place)
    if length > LONGEST_VALUE:
        return NO_VALUE
    if not PyUnicode_IS_ASCII(text):
        text = text.translate(PLAIN_CHARACTERS)
    for character in text:
        digit_count += is_digit(character)
        has_marks |= not (is_digit(character) or "a" <= character <= "f")
    if digit_count == 0:
        return NO_VALUE
    # 01dec2024 is all in hexadecimal, as many ids are.
    if (digit_count >= 3 and (has_marks or length == 9)) or text[length - 1] in "mM.SH":
        outcome = read_time(field, text, out, found, place)
        if outcome != NO_VALUE:
            return outcome
    return read_amount(field, text, digit_count, out, found, place)


cdef int read_time(FieldReader field, str text, double* out, Findings found, Place place) except -1:
    moment = spelled_time(text)
    if moment is None or not (field.rules & TEXT or type(moment) is float):
        return NO_VALUE
    found.balance[place.column] += 1
    if type(moment) is float:
        return read_number(field, moment, text, out, found, place)
    if type(moment) is TwoOrders:
        day_first, month_first = moment
        if month_first is None:
            found.note(place.column, DAY_FIRST, field.known, text)
            moment = day_first
        elif day_first is None:
            found.note(place.column, MONTH_FIRST, field.known, text)
            moment = month_first
        else:
            found.note(place.column, EITHER_ORDER, field.known, text)
            if not field.order:
                out[0] = boxed(category(text))
                return DONE
            moment = day_first if field.order == DAY_FIRST else month_first
    out[0] = boxed_moment(moment)
    return DONE


cdef int read_amount(
    FieldReader field, str text, Py_ssize_t digit_count, double* out, Findings found, Place place
) except -1:
    cdef Py_ssize_t start = 0, stop, scanned, length = len(text)
    cdef Digits digits
    cdef double factor
    while not is_digit(text[start]):
        start += 1
    scanned = stop = start
    while scanned < length and (is_digit(text[scanned]) or is_mark(text[scanned])):
        scanned += 1
        if is_digit(text[scanned - 1]):
            stop = scanned
            digit_count -= 1
    if digit_count > 1:  # one may be left for a unit such as m2
        return NO_VALUE
    if start > 0 and text[start - 1] == "." and not (start > 1 and text[start - 2].isalpha()):
        start -= 1
    affixes = affixes_of(text[:start], text[stop:])
    if affixes is None:
        return NO_VALUE
    if not read_digits(<PyObject*>text, start, stop, field.decimal or c'.', &digits):
        return NO_VALUE
    factor, unit = affixes
    own_unit = field.unit or found.units.get(place.column)
    if unit and own_unit is None:
        if found.learning and <size_t>place.column + 1 < found.signs.size():
            found.units[place.column] = unit
            found.note(place.column, UNIT, field.known, text)
    elif unit and unit != own_unit:
        size = conversion(unit, own_unit)
        if size is not None:
            factor *= size
        elif field.rules & TEXT:
            add_token(found, place, unit)
        else:
            return found.refuse(text, f"in {unit!r}, but the column is in {own_unit!r}")
    return take_digits(field, &digits, factor, text, out, found, place)


cdef int read_words(
    FieldReader field, str text, double* out, Findings found, Place place
) except -1:
    cdef PyObject* raw = <PyObject*>text
    cdef Word word
    cdef Py_ssize_t words = 0, marks = 0, end = 0
    cdef bint several = False, owns = field.rules & OWN_WORDS != 0
    cdef int most = ALL_WORDS if owns else FIRST_WORDS
    if owns and len(text) > LONGEST_TEXT:
        return found.refuse(
            text[:40], f"a text of {len(text):,} characters; the limit is {LONGEST_TEXT:,}"
        )
    word.stop = 0
    while words + marks <= most and next_word(raw, &word):
        words += word.role != MARK
        marks += word.role == MARK
        # Hyphens, stops and underscores join the parts of one name.
        several |= word.start > end or word.role == IDEOGRAPH or (
            word.role == MARK
            and PyUnicode_READ(PyUnicode_KIND(raw), PyUnicode_DATA(raw), word.start)
            not in (45, 46, 95)
        )
        end = word.stop
        if several and words > NAME_WORDS:
            break
    out[0] = boxed(FREE_TEXT if several and words > NAME_WORDS else category(text))
    if several and words > 1:
        if owns and found.learning:
            found.note(place.column, WORDS, field.known, None)
    elif not (field.known | found.signs[place.column]) & WORDS:
        return DONE  # a name, in a column that has had no longer text
    found.extras.add_words(found.row, place.key, text, most, owns)
    return DONE
