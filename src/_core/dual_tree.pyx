"""A kd-tree of planes. A plane is a point here, and an input is a hyperplane that cuts the tree.

Planes whose largest normal entry is in the same place form a face, with a root of its own.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.string cimport memcpy

from stochad._core.draws cimport scramble
from stochad._core.halfspace_kernels cimport FAN, LEAF
from stochad._core.halfspace_pool cimport allocate

import numpy as np

# How far a normal entry moves a plane at a typical input, beside the offset.
cdef float REACH = 1.0
cdef Py_ssize_t SAMPLES = 16  # planes that judge a cell's longest side
cdef Py_ssize_t SIGNAL_PLANES = 100_000  # a split of more first checks for Ctrl-C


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
                root.begin, root.end, root.face = self.leaves, self.leaves + count, face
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
                    child.height, child.face = node.height - 1, node.face
                    self.node_count += 1
            index += 1

    cdef fill(self, const double[:, ::1] planes, const int32_t[::1] members, Node root):
        # Sorts one face's planes into its leaves. The last plane also fills any spare lanes.
        cdef Py_ssize_t at, row, place, plane, count = members.shape[0], width = self.width
        cdef float[:, ::1] points = np.empty((count, width), np.float32)
        cdef uint64_t[::1] keys = np.arange(count, dtype=np.uint64)
        cdef int32_t[::1] places = self.places
        cdef double value
        with nogil:
            for at in range(count):
                for row in range(width):
                    value = planes[members[at], column_of(row, root.face, width)]
                    points[at, row] = max(-1e30, min(value, 1e30)) * (REACH if row else 1)
            split(&keys[0], count, &points[0, 0], width, -1)
            for at in range((root.end - root.begin) * LEAF):
                plane = members[<uint32_t> keys[min(at, count - 1)]]
                place = root.begin * LEAF + at
                if at < count:
                    places[plane] = place
                for row in range(width):
                    value = planes[plane, column_of(row, root.face, width)]
                    self.planes[(place // LEAF * width + row) * LEAF + place % LEAF] = value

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
                    highs, count = lows, LEAF
                else:
                    lows = self.boxes + (child * self.width + row) * 2 * FAN
                    highs, count = lows + FAN, self.nodes[child].children
                low, high = INFINITY, -INFINITY
                for at in range(count):
                    low, high = min(low, lows[at]), max(high, highs[at])
                at = (index * self.width + row) * 2 * FAN + slot
                self.boxes[at], self.boxes[at + FAN] = low, high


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


cdef int split(
    uint64_t* keys, Py_ssize_t count, const float* points, Py_ssize_t width, Py_ssize_t keyed
) except -1 nogil:
    # A key is a point's coordinate on the axis `keyed` over its index, so no two are equal and
    # the leaves are the same on every platform. The first part gets a power of two of full leaves.
    cdef Py_ssize_t at, axis, cut = LEAF
    cdef uint32_t index, bits = 0
    if count <= LEAF:
        return 0
    if count > SIGNAL_PLANES:
        with gil:
            PyErr_CheckSignals()
    axis = longest_side(keys, count, points, width)
    if axis != keyed:
        for at in range(count):
            index = <uint32_t> keys[at]
            memcpy(&bits, points + index * width + axis, sizeof(float))
            bits ^= (0U - (bits >> 31)) | 0x80000000U  # orders the bits as the floats are ordered
            keys[at] = <uint64_t> bits << 32 | index
    while 2 * cut < count:
        cut *= 2
    select(keys, count, cut)
    split(keys, cut, points, width, axis)
    return split(keys + cut, count - cut, points, width, axis)


cdef Py_ssize_t longest_side(
    const uint64_t* keys, Py_ssize_t count, const float* points, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t axis, sample, longest = 0, step = count // SAMPLES
    cdef float low, high, value, length = -1
    for axis in range(width):
        low, high = INFINITY, -INFINITY
        for sample in range(SAMPLES):
            value = points[<uint32_t> keys[sample * step] * width + axis]
            low, high = min(low, value), max(high, value)
        if high - low > length:
            longest, length = axis, high - low
    return longest


cdef void select(uint64_t* keys, Py_ssize_t count, Py_ssize_t cut) noexcept nogil:
    # Moves the `cut` least keys to the front, with no branch on a key in the inner loop.
    cdef Py_ssize_t at, less, first, second, third
    cdef uint64_t key, pivot, noise
    while 0 < cut < count:
        noise = scramble(keys[0] + count)
        first = (noise & 0xFFFFF) * count >> 20
        second = (noise >> 20 & 0xFFFFF) * count >> 20
        third = (noise >> 40 & 0xFFFFF) * count >> 20
        at = second if (keys[first] < keys[second]) == (keys[second] < keys[third]) else third
        at = first if (keys[second] < keys[first]) == (keys[first] < keys[third]) else at
        pivot = keys[at]
        keys[at] = keys[count - 1]
        less = 0
        for at in range(count - 1):
            key = keys[at]
            keys[at] = keys[less]
            keys[less] = key
            less += key < pivot
        keys[count - 1] = keys[less]
        keys[less] = pivot
        if cut <= less:
            count = less
        else:
            keys, count, cut = keys + less + 1, count - less - 1, cut - less - 1
