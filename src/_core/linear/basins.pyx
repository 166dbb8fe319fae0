"""The way out of a wrong basin: a search for a better rule, on a summary of the latest rows.

One Gaussian holds one basin, and on clustered rows it can settle on a poor one for good.
"""

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport uint64_t
from libcpp.vector cimport vector

from stochad._core.base.random cimport keyed_uniform
from stochad._core.linear.cooling_pool cimport CoolingPool
from stochad._core.linear.gaussian cimport Algebra, choose_algebra

import numpy as np

cdef Py_ssize_t PASSES = 8  # over the points, from each start
SEARCH_PASSES = PASSES
cdef double SHORTEST = 5, LONGEST = 12  # a starting rule's length, in deviations
cdef double FRESH_SHARE = 0.05
cdef double FORCE = 3  # times the pool's rate
cdef double SLACK = 1  # a loss, where a typical point's is 1


def summarise(const double[:, ::1] X, const double[:, ::1] losses, Py_ssize_t most, double near):
    """At most `most` points, each the mean direction of some rows, and their summed losses.

    A row joins the nearest point if their cosine is at least `near`, or if there is no room left.
    """
    cdef const Algebra* algebra = choose_algebra(4)
    cdef Py_ssize_t row, point, nearest, output, count = 0, width = X.shape[1]
    cdef double cosine, best, shrink
    if width % 4 or not width or losses.shape[0] != X.shape[0] or most < 1:
        raise ValueError("the rows and losses do not fit a summary")
    cdef double[:, ::1] firsts = np.zeros((most, width)), sums = np.zeros((most, width))
    cdef double[:, ::1] totals = np.zeros((most, losses.shape[1]))
    with nogil:
        for row in range(X.shape[0]):
            shrink = 1 / sqrt(algebra.dot(&X[row, 0], &X[row, 0], width) + 1e-300)
            nearest = 0
            best = -INFINITY
            for point in range(count):
                cosine = shrink * algebra.dot(&X[row, 0], &firsts[point, 0], width)
                if cosine > best:
                    nearest = point
                    best = cosine
            if not best >= near and count < most:
                nearest = count
                count += 1
                algebra.add_scaled(&firsts[nearest, 0], shrink, &X[row, 0], width)
            algebra.add_scaled(&sums[nearest, 0], shrink, &X[row, 0], width)
            for output in range(losses.shape[1]):
                totals[nearest, output] += losses[row, output]
    return np.asarray(sums)[:count], np.asarray(totals)[:count]


cdef void start_at(CoolingPool pool, const double* rule, double length) noexcept nogil:
    # At this rule, made this long, with the first covariance.
    cdef Py_ssize_t index, size = pool.means.size()
    cdef double scale = length * sqrt(pool.models / (pool.algebra.dot(rule, rule, size) + 1e-300))
    pool.covariances.assign(pool.covariances.size(), 0.0)
    for index in range(size):
        pool.means[index] = scale * rule[index]
        pool.covariances[index * pool.block + index % pool.width % pool.block] = 1
    pool.scored = False


cdef int run_passes(
    CoolingPool pool, const double[:, ::1] points, const double[:, ::1] losses, Py_ssize_t first,
    Py_ssize_t forced,
) except -1 nogil:
    # The point `forced`, unless it is -1, is charged hard twice in each pass but the last.
    cdef Py_ssize_t step, point, count = points.shape[0]
    cdef double eta = pool.eta
    for step in range(PASSES * count):
        if forced >= 0 and step % (count // 2 + 1) == 0 and step < (PASSES - 1) * count:
            pool.eta = FORCE * eta
            pool.charge(&points[forced, 0], &losses[forced, 0])
            pool.eta = eta
        point = (first + step) % count
        pool.charge(&points[point, 0], &losses[point, 0])
    return 0


def search(
    CoolingPool pool not None, const double[:, ::1] points, const double[:, ::1] losses,
    Py_ssize_t starts, uint64_t key,
):
    """Iterated local search. Leaves `pool` at the best rule found, and returns that rule's loss.

    Each start is from the rule in hand, with one point that it misses forced on the pool. The new
    rule is kept unless it is clearly worse. Now and then a start is from a random rule.
    """
    cdef Py_ssize_t start, point, index, first, forced, count = points.shape[0]
    cdef double loss, length, least = pool.paid(points, losses).sum()  # which checks the shapes
    cdef double held_loss = least
    cdef vector[double] held = pool.means
    cdef vector[Py_ssize_t] missed, held_missed
    if count == 0:
        return least
    best = pool.state()
    for start in range(starts):
        with nogil:
            forced = -1
            if held_missed.empty() or keyed_uniform(~key, start, 1) < FRESH_SHARE:
                for index in range(<Py_ssize_t>held.size()):
                    held[index] = keyed_uniform(key, start, 1 + index) - 0.5
                held_loss = INFINITY
            else:
                forced = held_missed[<size_t>(held_missed.size() * keyed_uniform(~key, start, 2))]
            length = SHORTEST + (LONGEST - SHORTEST) * keyed_uniform(key, start, 0)
            first = <Py_ssize_t>(count * keyed_uniform(~key, start, 0))
            start_at(pool, held.data(), length)
            run_passes(pool, points, losses, first, forced)
            loss = 0
            missed.clear()
            for point in range(count):
                index = pool.favourite(&points[point, 0])
                loss += losses[point, index]
                if losses[point, index] > 0:
                    missed.push_back(point)
            if loss <= held_loss + SLACK:
                held = pool.means
                held_loss = loss
                held_missed = missed
        if loss < least:
            least = loss
            best = pool.state()
    pool.restore(best)
    return least
