"""Holds the words, tokens and hashed keys of rows, beside their dense cells."""

cimport cython
from libcpp.algorithm cimport stable_sort


cdef bint precedes(const Extra& one, const Extra& two) noexcept nogil:
    return one.row < two.row or (one.row == two.row and one.key < two.key)


@cython.final
cdef class Extras:
    """The words, tokens and keys of some rows, at a cost in proportion to what is present."""

    def __cinit__(self):
        self.texts = []

    cdef int add(self, Py_ssize_t row, uint64_t key, double value, str text) except -1:
        self.texts.append(text)
        self.entries.push_back(Extra(row, key, value, <PyObject*>text, 0, 0))
        return 0

    cdef int add_words(
        self, Py_ssize_t row, uint64_t column, str text, int32_t most_words, bint own_words
    ) except -1:
        self.texts.append(text)
        self.entries.push_back(Extra(row, column, 0, <PyObject*>text, most_words, own_words))
        return 0

    cdef int keep_first(self, size_t count) except -1:
        if count < self.entries.size():
            self.entries.resize(count)
            del self.texts[count:]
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

    cpdef list of_row(self, Py_ssize_t row):
        """A row's entries as plain values, for `put`."""
        cdef Py_ssize_t index
        cdef Extra* one
        cdef list found = []
        if 0 <= row < <Py_ssize_t>self.starts.size() - 1:
            for index in range(self.starts[row], self.starts[row + 1]):
                one = &self.entries[index]
                found.append([one.key, one.value, <object>one.text, one.most_words, one.own_words])
        return found

    cpdef put(self, Py_ssize_t row, entries):
        for key, value, text, most_words, own_words in entries:
            if type(text) is not str or row < 0 or most_words < 0 or not abs(value) < 1e308:
                raise ValueError("an entry of a row is not valid")
            if value:
                self.add(row, key, value, text)
            else:
                self.add_words(row, key, text, most_words, own_words)

    def taken(self, order):
        """Those of the rows at these places."""
        cdef Extras extras = Extras()
        if not self.entries.empty():
            for row, place in enumerate(order):
                extras.put(row, self.of_row(place))
            extras.close(len(order))
        return extras


@cython.final
cdef class ExtrasCursor:
    def __cinit__(self):
        self.extras = Extras()
