"""The lane that competes with every rule on one column of categories.

Each category has a cell that chooses a class, and one more cell chooses among the columns.
docs/theory.md states and proves the bound.
"""

cimport cython
from libc.math cimport NAN, floor
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from stochad._core.base.arrays cimport integers, load_integers
from stochad._core.base.cells cimport is_category
from stochad._core.base.lane cimport Feedback, Lane
from stochad._core.categories.cells cimport Cells
from stochad._core.categories.index cimport CategoryIndex, key_of

import numpy as np

from stochad._base.saved import saved_indices

cdef enum:
    COLUMNS = 64         # the most that are watched
    NUMBER_COLUMNS = 16  # whole numbers may be ids, but take only the first of those places

cdef Py_ssize_t CATEGORIES = 4096         # the most in a column that get cells of their own,
cdef Py_ssize_t COLUMN_REGRETS = 2 ** 15  # and fewer where there are many classes
MOST_COLUMNS = COLUMNS


cdef inline bint names_a_category(double cell) noexcept nogil:
    return cell == floor(cell) or is_category(cell)


cdef inline uint64_t shared_key(Py_ssize_t column) noexcept nogil:
    # Of the cell for a column's other values, and for the categories that came too late.
    return key_of(column, NAN)


@cython.final
cdef class CategoryLane(Lane):
    """`kind` is the class of its cells. A column is watched once it has shown a category.

    Rule 0 reads no column, and has cell 0. Rule r reads `columns[r - 1]`.
    """

    cdef Cells cells, chooser
    cdef CategoryIndex index      # a category's place is its cell
    cdef vector[int32_t] columns
    cdef vector[int32_t] counts   # the cells of each of those columns
    cdef vector[char] watched     # for every column

    # Set by `distribution`, for each rule.
    cdef uint64_t keys[1 + COLUMNS]
    cdef Py_ssize_t reached[1 + COLUMNS]  # its cell, or -1 if that has yet to be made
    cdef double shares[1 + COLUMNS]
    cdef vector[double] advice

    def __init__(self, width, outputs, kind):
        self.cells = kind(outputs, outputs)
        self.chooser = kind(1, outputs)
        self.chooser.add()
        self.index = CategoryIndex()
        self.make_cell(0)
        self.grow(width, outputs)

    @property
    def most_categories(self):
        """How many of a column's categories get cells of their own."""
        return self.room()

    cdef inline Py_ssize_t room(self) noexcept nogil:
        return min(CATEGORIES, COLUMN_REGRETS // self.outputs)

    cdef Py_ssize_t make_cell(self, uint64_t key) except -1 nogil:
        self.cells.add()
        return self.index.add(key)

    cdef void find_cell(self, Py_ssize_t rule, const double* x) noexcept nogil:
        cdef Py_ssize_t column = self.columns[rule - 1]
        if names_a_category(x[column]):
            self.keys[rule] = key_of(column, x[column] if x[column] else 0.0)  # -0.0 is 0
            self.reached[rule] = self.index.find(self.keys[rule])
            if self.reached[rule] >= 0 or self.counts[rule - 1] < self.room():
                return
        self.keys[rule] = shared_key(column)
        self.reached[rule] = self.index.find(self.keys[rule])

    cdef int distribution(self, const double* x, double* out) except -1 nogil:
        cdef Py_ssize_t rule, output, outputs = self.outputs, rules = self.chooser.options
        cdef double* advice = self.advice.data()
        for output in range(outputs):
            advice[output] = 1.0 / outputs
            out[output] = 0
        self.cells.policy(0, advice)
        for rule in range(1, rules):
            self.find_cell(rule, x)
            memcpy(advice + rule * outputs, advice, outputs * sizeof(double))
            if self.reached[rule] >= 0:
                self.cells.policy(self.reached[rule], advice + rule * outputs)
        for rule in range(rules):
            self.shares[rule] = 1.0 / rules
        self.chooser.policy(0, self.shares)
        for rule in range(rules):
            for output in range(outputs):
                out[output] += self.shares[rule] * advice[rule * outputs + output]
        return 0

    cdef int update(self, const double* x, const Feedback* feedback) except -1 nogil:
        cdef double paid[1 + COLUMNS]
        cdef Py_ssize_t rule, output, cell
        cdef const double* losses = self.chooser.estimate(0, NULL, feedback, 1)
        cdef const double* advice
        for rule in range(self.chooser.options):
            advice = &self.advice[rule * self.outputs]
            paid[rule] = 0
            for output in range(self.outputs):
                paid[rule] += advice[output] * losses[output]
            cell = self.reached[rule]
            if cell < 0:
                cell = self.make_cell(self.keys[rule])
                self.counts[rule - 1] += self.keys[rule] != shared_key(self.columns[rule - 1])
            self.cells.charge(cell, advice, self.cells.estimate(cell, advice, feedback, 1), 1)
        self.chooser.charge(0, self.shares, paid, 1)
        return self.watch_new_columns(x)

    cdef int watch_new_columns(self, const double* x) except -1 nogil:
        cdef Py_ssize_t column, places
        if self.columns.size() < COLUMNS:
            for column in range(self.width):
                if self.watched[column]:
                    continue
                places = COLUMNS if is_category(x[column]) else NUMBER_COLUMNS
                if <Py_ssize_t>self.columns.size() < places and names_a_category(x[column]):
                    self.watched[column] = True
                    self.columns.push_back(<int32_t>column)
                    self.counts.push_back(0)
                    with gil:
                        self.grow(self.width, self.outputs)
        return 0

    def grow(self, Py_ssize_t width, Py_ssize_t outputs):
        rules = 1 + self.columns.size()
        self.cells.grow(outputs, outputs)
        self.chooser.grow(rules, outputs)
        self.advice.resize(rules * outputs)
        self.watched.resize(width)
        super().grow(width, outputs)

    def leaders(self, count, columns, classes):
        rule = np.argmax(self.chooser.regrets()[0])
        if rule == 0:
            return []
        return [(1.0, f"a class for each value of {columns[self.columns[rule - 1]]}")]

    def state(self):
        return {
            "columns": integers(self.columns),
            "counts": integers(self.counts),
            "keys": self.index.state()[1:],
            "cells": self.cells.state(),
            "chooser": self.chooser.state(),
        }

    def restore(self, state):
        columns = saved_indices(state, "columns", 0, self.width, None)
        if len(columns) > COLUMNS:
            raise ValueError("the saved cells have too many columns")
        load_integers(self.columns, columns)
        load_integers(self.counts, saved_indices(state, "counts", 0, CATEGORIES + 1, len(columns)))
        for column in columns:
            self.watched[column] = True
        self.grow(self.width, self.outputs)
        self.cells.restore(state["cells"], self.index.restore(state, "keys"))
        self.chooser.restore(state["chooser"], 1)
