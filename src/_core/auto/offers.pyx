"""Reads a recommender's context and items."""

cimport cython
from libc.math cimport sqrt
from libcpp.algorithm cimport sort

from stochad._core.base.cells cimport bits_of, is_missing
from stochad._core.base.extras cimport Extra
from stochad._core.base.fields cimport BAD, NESTED, VECTOR, Place, category
from stochad._core.base.random cimport scramble
from stochad._core.base.words cimport MARK, Word, next_word

from stochad._base.cells import parts_of
from stochad._base.limits import MOST_DEPTH

cdef enum:
    OF_CONTEXT = 1
    OF_ITEM
    OF_ID


cdef bint by_key(const Term& one, const Term& two) noexcept nogil:
    return one.first < two.first


@cython.final
cdef class Rows:
    """A context, then items. Reading them changes no model."""

    def __cinit__(self, FieldReader field not None):
        if field.length:
            raise ValueError("a reader for all cells has no places")
        self.field = field
        self.findings = Findings(False, False)
        self.starts.resize(1)

    cdef bint add_cell(self, name, cell, uint64_t side, int depth) except -1:
        cdef uint64_t key = scramble(category(str(name)) ^ side)
        cdef double value = 0
        cdef int outcome = self.field.read(cell, &value, self.findings, Place(0, key))
        if depth > MOST_DEPTH:
            outcome = self.findings.refuse(None, f"nested more than {MOST_DEPTH} deep, the limit")
        if outcome == BAD:
            self.findings.name = name
            return False
        if outcome == NESTED or outcome == VECTOR:
            for part_name, part in parts_of(name, self.findings.cell):
                if not self.add_cell(part_name, part, side, depth + 1):
                    return False
            return True
        self.cells.push_back(Term(key, value))
        self.add_tokens(key)
        return True

    cdef int add_tokens(self, uint64_t key) except -1:
        cdef Extra extra
        cdef Word word
        cdef size_t index, first = self.tokens.size()
        for extra in self.findings.extras.entries:
            word.stop = 0
            if extra.value:
                self.tokens.push_back(Term(extra.key, 1))
            while not extra.value and next_word(extra.text, &word):
                if word.role != MARK and self.tokens.size() - first < <size_t>extra.most_words:
                    self.tokens.push_back(Term(key ^ word.key, 1))
        for index in range(first, self.tokens.size()):
            self.tokens[index].second = 1 / sqrt(self.tokens.size() - first)
        return self.findings.extras.clear()

    cdef bint add_row(self, row, uint64_t side) except -1:
        cdef size_t first = self.cells.size(), first_token = self.tokens.size()
        for name, cell in (<dict>row).items() if type(row) is dict else enumerate(row or ()):
            if not self.add_cell(name, cell, side, 0):
                return False
        # So that a dict's order does not matter.
        sort(self.cells.begin() + first, self.cells.end(), by_key)
        sort(self.tokens.begin() + first_token, self.tokens.end(), by_key)
        self.starts.push_back(pair[size_t, size_t](self.cells.size(), self.tokens.size()))
        return True

    def read(self, context, list ids not None, list features not None):
        """A row is a dict, a list or None. Returns None, or the place of a bad one."""
        if not self.add_row(context, OF_CONTEXT):
            return 0
        for place, (item, row) in enumerate(zip(ids, features), 1):
            # An id is a name, so it has no words: its exact spelling is hashed.
            self.cells.push_back(Term(scramble(category(item) ^ OF_ID), 0))
            if not self.add_row(row, OF_ITEM):
                return place

    cdef Py_ssize_t items(self) noexcept nogil:
        return self.starts.size() - 2

    cdef uint64_t identity(self, Py_ssize_t item) noexcept nogil:
        return self.cells[self.starts[item + 1].first].first

    cpdef uint64_t context_mark(self):
        cdef uint64_t mark = 0
        cdef size_t index
        for index in range(self.starts.at(1).first):
            # A missing cell adds nothing, since a table has one where a dict has no key.
            if not is_missing(self.cells[index].second):
                mark += scramble(self.cells[index].first ^ bits_of(self.cells[index].second))
        for index in range(self.starts[1].second):
            mark += scramble(self.tokens[index].first)
        return mark

    def item_mark(self, Py_ssize_t item):
        if not 0 <= item < self.items():
            raise ValueError("there is no such item")
        return self.identity(item)
