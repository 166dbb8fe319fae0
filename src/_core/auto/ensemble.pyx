"""Holds boosted trees, in blocks of 32."""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from stochad._core.auto.oblivious cimport DEPTH, LANES, LEAVES, choose_kernels
from stochad._core.base.arrays cimport as_array, doubles, integers, load_doubles, load_integers

import numpy as np

from stochad._base.saved import saved_array, saved_between, saved_indices

MOST_BLOCKS = 32


@cython.final
cdef class Ensemble:
    """`widest` limits the instruction set, as in `base/cpu.hpp`."""

    def __init__(self, Codes codes not None, Py_ssize_t outputs, int widest=8):
        self.kernels = choose_kernels(widest)
        self.codes = codes
        self.biases.resize(outputs)

    cdef double merit(self, Py_ssize_t number) noexcept nogil:
        return self.worth[number] / (fabs(self.tried[number] + self.rows) + 1)

    cdef Tree tree(self, Py_ssize_t number) noexcept nogil:
        cdef Tree tree
        cdef Py_ssize_t level
        for level in range(DEPTH):
            tree.slots[level] = self.blocks[number // LANES].slots[level][number % LANES]
            tree.cuts[level] = self.blocks[number // LANES].cuts[level][number % LANES]
        return tree

    cdef void put(self, Py_ssize_t number, const Tree* tree) noexcept nogil:
        cdef Py_ssize_t level
        for level in range(DEPTH):
            self.blocks[number // LANES].slots[level][number % LANES] = tree.slots[level]
            self.blocks[number // LANES].cuts[level][number % LANES] = tree.cuts[level]

    def resize(self, Py_ssize_t blocks):
        """New trees are empty."""
        self.blocks.resize(blocks)
        self.leaves.resize(blocks * LANES * LEAVES)
        self.owners.resize(blocks * LANES)
        self.worth.resize(blocks * LANES)
        self.tried.resize(blocks * LANES, -self.rows)

    def move_cuts(self, Py_ssize_t slot, bytes moved):
        """Replace each cut in this slot by `moved[cut]`."""
        cdef Py_ssize_t block, level, lane
        cdef const uint8_t* table = moved
        cdef uint8_t* cut
        if len(moved) != 256:
            raise ValueError("every cut needs its place")
        for block in range(<Py_ssize_t>self.blocks.size()):
            for level in range(DEPTH):
                for lane in range(LANES):
                    cut = &self.blocks[block].cuts[level][lane]
                    if self.blocks[block].slots[level][lane] == slot:
                        cut[0] = table[cut[0]]

    def least_worthy(self, Py_ssize_t count, double memory):
        """The trees that have saved least. All then keep only `memory` of their records."""
        cdef size_t tree
        order = np.argsort([self.merit(tree) for tree in range(self.worth.size())], kind="stable")
        for tree in range(self.worth.size()):
            self.worth[tree] *= <float>memory
            self.tried[tree] = memory * (self.tried[tree] + self.rows)
        self.rows = 0
        return order[:count].astype(np.int32)

    def state(self):
        blocks = as_array(self.blocks.data(), self.blocks.size() * sizeof(Block), "uint8")
        leaves = as_array(self.leaves.data(), self.leaves.size() * sizeof(Leaf), "float32")
        return {
            "blocks": blocks.reshape(-1, 2, DEPTH, LANES),
            "values": leaves[::2].reshape(-1, LEAVES).copy(),
            "steps": leaves[1::2].reshape(-1, LEAVES).copy(),
            "owners": integers(self.owners),
            "worth": as_array(self.worth.data(), self.worth.size() * sizeof(float), "float32"),
            "tried": doubles(self.tried),
            "rows": np.array(self.rows),
            "biases": doubles(self.biases),
        }

    def frozen_state(self):
        state = self.state()
        return state | {"steps": np.zeros_like(state["steps"])}

    def restore(self, state):
        blocks = saved_array(state, "blocks", None, 2, DEPTH, LANES, dtype=np.uint8)
        if len(blocks) > MOST_BLOCKS or (blocks[:, 0] >= self.codes.slots.size()).any():
            raise ValueError("the saved boosted trees are damaged")
        trees = len(blocks) * LANES
        values = saved_array(state, "values", trees, LEAVES, dtype=np.float32).clip(-1e6, 1e6)
        steps = saved_array(state, "steps", trees, LEAVES, dtype=np.float32).clip(0, 1e3)
        cdef bytes leaves = np.stack([values, steps], axis=-1).tobytes()
        cdef bytes worth = saved_array(state, "worth", trees, dtype=np.float32).tobytes()
        cdef bytes cuts = blocks.tobytes()
        self.resize(len(blocks))
        if trees:
            memcpy(self.blocks.data(), <const char*>cuts, len(cuts))
            memcpy(self.leaves.data(), <const char*>leaves, len(leaves))
            memcpy(self.worth.data(), <const char*>worth, len(worth))
        load_integers(self.owners, saved_indices(state, "owners", 0, self.biases.size(), trees))
        load_doubles(self.tried, saved_array(state, "tried", trees))
        self.rows = saved_between(state, "rows", 0, 2**62)
        load_doubles(self.biases, saved_between(state, "biases", -1e3, 1e3, self.biases.size()))
