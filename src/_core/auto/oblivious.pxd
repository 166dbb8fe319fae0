# oblivious.hpp explains these.

from libc.stdint cimport uint8_t

cdef extern from "auto/oblivious.hpp" namespace "oblivious" nogil:
    enum:
        LANES
        DEPTH
        LEAVES
        TRIED
        MOST_BAG

    cdef struct Block:
        uint8_t slots[6][32]
        uint8_t cuts[6][32]

    cdef struct Tree:
        uint8_t slots[6]
        uint8_t cuts[6]

    cdef struct Leaf:
        float value, step

    cdef struct Sums:
        float slope, curvature

    cdef struct Sample:
        const uint8_t* codes
        Py_ssize_t rows

    cdef struct Plan:
        uint8_t slots[16]
        uint8_t offsets[16]
        Py_ssize_t count, given
        uint8_t bins[6]
        Py_ssize_t start, rows
        float ridge, least_gain

    cdef struct Scratch:
        pass

    cdef struct Reached:
        uint8_t* places
        float* values
        float* steps

    cdef cppclass Kernels:
        void reach(const Block*, const Leaf*, Py_ssize_t, const uint8_t*, Py_ssize_t, Reached) const
        float total(const float*, Py_ssize_t) const
        void adjust(Leaf*, Py_ssize_t, Reached, const Sums*, float, float*) const
        void place(const Tree*, Sample, uint8_t*) const
        void add_values(const Leaf*, const uint8_t*, Py_ssize_t, float*) const
        void class_sums(const float*, const float*, const float*, Py_ssize_t, Sums*) const
        float target_sums(const float*, const float*, Py_ssize_t, float, Sums*) const
        void sum_leaves(const Sums*, const uint8_t*, Py_ssize_t, Sums*) const
        Py_ssize_t grow(Sample, const Sums*, const Plan*, Scratch*, Tree*, float*) const

    const Kernels* choose_kernels(int widest)
