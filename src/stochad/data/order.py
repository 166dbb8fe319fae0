"""Finds orders of rows that would spoil an online learner: by label, or newest first."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from itertools import groupby

import numpy as np

from stochad._base.types import Floats

# An order is taken to be no accident once a shuffle would give it less often than this.
_LOG_CHANCE = math.log(1e-9)


class Runs:
    """Whether the rows come grouped by a value, with each value in one run."""

    def __init__(self) -> None:
        self.is_mixed = False
        self._counts: dict[Hashable, int] = {}

    def add(self, values: Iterable[Hashable]) -> None:
        for value, run in groupby(values):
            if value in self._counts and value != next(reversed(self._counts)):
                self.is_mixed = True
            if self.is_mixed:
                return
            self._counts[value] = self._counts.get(value, 0) + len(list(run))

    @property
    def is_sorted(self) -> bool:
        counts = self._counts.values()
        ways = math.lgamma(len(counts) + 1) + sum(math.lgamma(count + 1) for count in counts)
        return not self.is_mixed and ways - math.lgamma(sum(counts) + 1) < _LOG_CHANCE


class Trend:
    """Whether numbers only rise or only fall. NaN is passed over."""

    def __init__(self) -> None:
        self.rises = False
        self.falls = False
        self._last = np.empty(0)
        self._count = 0
        self._run = 0  # of values equal to the last
        self._ways = 0.0  # the logarithm of the ways to reorder each earlier run

    def add(self, values: Floats) -> None:
        values = values[~np.isnan(values)]
        joined = np.concatenate([self._last, values])
        self.rises |= bool((joined[1:] > joined[:-1]).any())
        self.falls |= bool((joined[1:] < joined[:-1]).any())
        if self.is_mixed or not len(values):
            return
        changes = np.flatnonzero(joined[1:] != joined[:-1]) + 1
        runs = np.diff(changes, prepend=len(self._last) - self._run, append=len(joined))
        *ended, self._run = runs.tolist()
        self._ways += sum(math.lgamma(run + 1) for run in ended)
        self._count += len(values)
        self._last = values[-1:]

    @property
    def is_mixed(self) -> bool:
        return self.rises and self.falls

    @property
    def is_sorted(self) -> bool:
        ways = self._ways + math.lgamma(self._run + 1)
        return not self.is_mixed and ways - math.lgamma(self._count + 1) < _LOG_CHANCE


def shuffler(seed: int) -> np.random.Generator:
    """Its `random` gives each row in turn a key, and the rows are learned in the keys' order."""
    return np.random.default_rng(seed)
