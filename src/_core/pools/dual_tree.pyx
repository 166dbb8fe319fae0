"""A kd-tree of planes. A plane is a point there, and an input is a hyperplane that cuts the tree.

Planes whose largest normal entry is in the same place form a face, with its own root.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.stdint cimport uint32_t, uint64_t, uint8_t
from libc.string cimport memcpy

from stochad._core.base.prefetch cimport prefetch_range
from stochad._core.base.signals cimport check_signals
from stochad._core.pools.halfspace_kernels cimport FAN, LEAF
from stochad._core.pools.halfspaces cimport allocate

import numpy as np

# How far a normal entry moves a plane at a typical input, beside the offset. Of 0.5 to 2,
# this crossed the fewest boxes on Gaussian inputs.
cdef double REACH = 0.75
cdef Py_ssize_t SIGNAL_PLANES = 100_000  # a split of more first checks for Ctrl-C


cdef struct Splitter:
    const double* planes
    Py_ssize_t width, face
    int32_t* orders  # the face's planes in the order of each row of a leaf, then a spare list
    Py_ssize_t count
    uint8_t* second  # for each of the grid's planes, whether it is in the cut's second part


cdef class DualTree:
    """The planes of a grid in leaves, under nodes that hold a box for each child."""

    def __init__(self, const double[:, ::1] planes):
        cdef Py_ssize_t face, count, index
        cdef Node* root
        self.width = planes.shape[1] - 1
        if self.width > 255 or not 0 < planes.shape[0] < 2**30:
            raise ValueError("the tree takes 1 to 2^30 planes of at most 255 features")
        faces = faces_of(planes)
        members = [np.flatnonzero(faces == face).astype(np.int32) for face in range(self.width)]
        self.memory = []
        # A root is at most 9 high, and each level rounds its count up at most once.
        count = planes.shape[0] // (LEAF * (FAN - 1)) + 10 * self.width
        self.nodes = <Node*> allocate(self.memory, count, sizeof(Node))
        for face in range(self.width):
            count = (len(members[face]) + LEAF - 1) // LEAF
            if count:
                root = self.nodes + self.roots
                root.begin = self.leaves
                root.end = self.leaves + count
                root.face = face
                root.height = 1
                while span(root.height + 1) < count:
                    root.height += 1
                self.height = max(self.height, root.height)
                self.leaves += count
                self.roots += 1
        self.parents = np.empty(self.leaves, np.int32)
        self.link()
        self.places = np.empty(planes.shape[0], np.int32)
        self.planes = <double*> allocate(self.memory, self.leaves * self.width * LEAF, 8)
        self.boxes = <double*> allocate(self.memory, self.node_count * self.width * 2 * FAN, 8)
        for index in range(self.roots):
            self.fill(planes, members[self.nodes[index].face], self.nodes[index])
        with nogil:
            for index in reversed(range(self.node_count)):
                self.enclose(index)

    cdef void link(self) noexcept:
        cdef int32_t[::1] parents = self.parents
        cdef Py_ssize_t index = 0, slot, step
        cdef Node* node
        cdef Node* child
        self.node_count = self.roots
        while index < self.node_count:
            node = self.nodes + index
            step = span(node.height)
            node.children = (node.end - node.begin + step - 1) // step
            node.first = node.begin if node.height == 1 else self.node_count
            for slot in range(node.children):
                if node.height == 1:
                    parents[node.first + slot] = index
                else:
                    child = self.nodes + self.node_count
                    child.begin = node.begin + slot * step
                    child.end = min(child.begin + step, node.end)
                    child.height = node.height - 1
                    child.face = node.face
                    self.node_count += 1
            index += 1

    cdef fill(self, const double[:, ::1] planes, const int32_t[::1] members, Node root):
        # Sorts one face's planes into its leaves. The last plane also fills any spare lanes.
        cdef Py_ssize_t at, row, place, plane, count = members.shape[0], width = self.width
        cdef int32_t[:, ::1] orders = np.empty((width + 1, count), np.int32)
        cdef uint8_t[::1] second = np.empty(planes.shape[0], np.uint8)
        cdef int32_t[::1] places = self.places
        cdef Splitter splitter = Splitter(
            &planes[0, 0], width, root.face, &orders[0, 0], count, &second[0]
        )
        cdef double* lane
        for row in range(width):
            sort_by(planes, column_of(row, root.face, width), members, orders[row])
        with nogil:
            split(&splitter, 0, count)
            for at in range((root.end - root.begin) * LEAF):
                prefetch_range(&planes[orders[0, min(at + 16, count - 1)], 0], width + 1)
                plane = orders[0, min(at, count - 1)]
                place = root.begin * LEAF + at
                lane = self.planes + place // LEAF * width * LEAF + place % LEAF
                for row in range(width):
                    lane[row * LEAF] = planes[plane, column_of(row, root.face, width)]
            for at in range(count):
                places[orders[0, at]] = root.begin * LEAF + at

    cdef void enclose(self, Py_ssize_t index) noexcept nogil:
        cdef Node node = self.nodes[index]
        cdef Py_ssize_t slot, row, at, count, child
        cdef const double* lows
        cdef const double* highs
        cdef double low, high
        for slot in range(node.children):
            child = node.first + slot
            for row in range(self.width):
                if node.height == 1:
                    lows = self.planes + (child * self.width + row) * LEAF
                    highs = lows
                    count = LEAF
                else:
                    lows = self.boxes + (child * self.width + row) * 2 * FAN
                    highs = lows + FAN
                    count = self.nodes[child].children
                low = INFINITY
                high = -INFINITY
                for at in range(count):
                    low = min(low, lows[at])
                    high = max(high, highs[at])
                at = (index * self.width + row) * 2 * FAN + slot
                self.boxes[at] = low
                self.boxes[at + FAN] = high


cdef faces_of(const double[:, ::1] planes):
    cdef Py_ssize_t plane, column, face
    result = np.empty(planes.shape[0], np.uint8)
    cdef unsigned char[::1] faces = result
    for plane in range(planes.shape[0]):
        face = -1
        for column in range(planes.shape[1] - 1):
            face = column if planes[plane, column] == 1 else face
        if face < 0:
            raise ValueError("each plane's normal must have an entry of 1")
        faces[plane] = face
    return result


cdef inline Py_ssize_t span(Py_ssize_t height) noexcept nogil:
    # The leaves under a full child of a node of this height.
    return 1 if height == 1 else FAN * span(height - 1)


cdef inline Py_ssize_t column_of(Py_ssize_t row, Py_ssize_t face, Py_ssize_t width) noexcept nogil:
    # A leaf's rows are the offset, then the normal without its 1.
    return width if row == 0 else row - (row <= face)


cdef sort_by(
    const double[:, ::1] planes, Py_ssize_t column, const int32_t[::1] members, int32_t[::1] order
):
    # Keys are a coordinate over an index. No two are equal, so every platform gets the same tree.
    array = np.empty(members.shape[0], np.uint64)
    cdef uint64_t[::1] keys = array
    cdef Py_ssize_t at
    cdef uint32_t bits = 0
    cdef float value
    for at in range(members.shape[0]):
        value = max(-1e30, min(planes[members[at], column], 1e30))
        memcpy(&bits, &value, sizeof(float))
        bits ^= (0U - (bits >> 31)) | 0x80000000U  # orders the bits as the floats are ordered
        keys[at] = <uint64_t> bits << 32 | <uint32_t> members[at]
    array.sort()
    for at in range(members.shape[0]):
        order[at] = <uint32_t> keys[at]
    PyErr_CheckSignals()


cdef int split(const Splitter* splitter, Py_ssize_t begin, Py_ssize_t count) except -1 nogil:
    # Cuts a cell across its longest side, keeping every order sorted within each part.
    # The first part is a power of two of full leaves.
    cdef Py_ssize_t at, row, axis, firsts, cut = LEAF
    cdef int32_t* spare = splitter.orders + splitter.width * splitter.count
    cdef uint8_t* second = splitter.second
    cdef int32_t* order
    cdef int32_t plane
    if count <= LEAF:
        return 0
    if count > SIGNAL_PLANES:
        check_signals()
    while 2 * cut < count:
        cut *= 2
    axis = longest_side(splitter, begin, count)
    order = splitter.orders + axis * splitter.count + begin
    for at in range(count):
        second[order[at]] = at >= cut
    for row in range(splitter.width):
        if row != axis:
            order = splitter.orders + row * splitter.count + begin
            firsts = 0
            for at in range(count):
                plane = order[at]
                order[firsts] = spare[at - firsts] = plane
                firsts += 1 - second[plane]
            memcpy(order + cut, spare, (count - cut) * sizeof(int32_t))
    split(splitter, begin, cut)
    return split(splitter, begin + cut, count - cut)


cdef Py_ssize_t longest_side(
    const Splitter* splitter, Py_ssize_t begin, Py_ssize_t count
) noexcept nogil:
    # The ends are trimmed, so that a few far planes do not decide the shape of a cell.
    cdef Py_ssize_t row, longest = 0, trim = count // 32, step = splitter.width + 1
    cdef const int32_t* order
    cdef const double* values
    cdef double length, most = -1
    for row in range(splitter.width):
        order = splitter.orders + row * splitter.count + begin
        values = splitter.planes + column_of(row, splitter.face, splitter.width)
        length = values[order[count - 1 - trim] * step] - values[order[trim] * step]
        length *= REACH if row else 1
        if length > most:
            longest = row
            most = length
    return longest
