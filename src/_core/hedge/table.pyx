"""A user's table of losses or advice, read in place whatever its type and strides."""

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int16_t, int32_t, int64_t, int8_t, uint16_t, uint32_t, uint64_t, uint8_t

from stochad._core.base.signals cimport poll_signals
from stochad._core.hedge.passes cimport BLOCK, PADDING


ctypedef fused Entry:
    float
    double
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef class TableView:
    """An aligned, native array of shape (rounds, experts) or (rounds, experts, depth).

    `choices` says that it is advice, whose passes can read integers.
    """

    def __init__(self, array, bint choices=False):
        PyObject_GetBuffer(array, &self.view, PyBUF_STRIDES)
        self.kind = ord(array.dtype.kind)
        self.rounds = self.view.shape[0]
        self.depth = self.view.shape[2] if self.view.ndim == 3 else 1
        self.block = max(PADDING, min(BLOCK, 4 * BLOCK // self.depth // PADDING * PADDING))
        self.packed = self.view.strides[1] == self.depth * self.view.itemsize and (
            self.depth == 1 or self.view.strides[2] == self.view.itemsize
        )
        self.direct = self.packed and self.view.itemsize == 8
        self.integers = self.direct and choices and self.kind != c"f" and self.view.ndim == 2
        self.direct &= self.kind == c"f" or self.integers
        if not self.direct:
            self.widened.resize(min(self.block, self.view.shape[1]) * self.depth)

    def __dealloc__(self):
        PyBuffer_Release(&self.view)

    cdef Ahead ahead(self, Py_ssize_t round_, Py_ssize_t first) noexcept nogil:
        cdef Ahead entries
        entries.start = (
            <const char*>self.view.buf
            + round_ * self.view.strides[0]
            + first * self.view.strides[1]
        )
        entries.bytes_per_expert = self.view.strides[1] if self.packed else 0
        return entries

    cdef const double* read(
        self, Py_ssize_t round_, Py_ssize_t first, Py_ssize_t count
    ) except NULL nogil:
        poll_signals(&self.unchecked, count * self.depth + 16, ENTRIES_BETWEEN_SIGNALS)
        cdef const char* start = self.ahead(round_, first).start
        if self.direct:
            return <const double*>start
        cdef Py_ssize_t size = self.view.itemsize
        if self.kind == c"f":
            if size == 4:
                widen(self, <const float*>start, count)
            else:
                widen(self, <const double*>start, count)
        elif self.kind == c"i":
            if size == 1:
                widen(self, <const int8_t*>start, count)
            elif size == 2:
                widen(self, <const int16_t*>start, count)
            elif size == 4:
                widen(self, <const int32_t*>start, count)
            else:
                widen(self, <const int64_t*>start, count)
        elif size == 1:
            widen(self, <const uint8_t*>start, count)
        elif size == 2:
            widen(self, <const uint16_t*>start, count)
        elif size == 4:
            widen(self, <const uint32_t*>start, count)
        else:
            widen(self, <const uint64_t*>start, count)
        return self.widened.data()


cdef void widen(TableView table, const Entry* start, Py_ssize_t count) noexcept nogil:
    cdef double* out = table.widened.data()
    cdef Py_ssize_t expert, entry, depth = table.depth
    cdef Py_ssize_t step = table.view.strides[1]
    cdef Py_ssize_t inner = table.view.strides[2] if table.view.ndim == 3 else 0
    if table.packed:
        for entry in range(count * depth):
            out[entry] = start[entry]
        return
    for entry in range(depth):
        for expert in range(count):
            out[expert * depth + entry] = (
                <const Entry*>(<const char*>start + expert * step + entry * inner)
            )[0]
