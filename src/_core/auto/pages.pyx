"""A random page of distinct items, in which each item's chance at each position is known."""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport uint64_t
from libcpp.algorithm cimport partial_sort
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from stochad._core.auto.exploring cimport Ranking
from stochad._core.base.random cimport keyed_uniform, pick, scramble


@cython.final
cdef class Pages:
    """Inverse gap weighting at every position at once. With one position it is the policy.

    The best items are the *leaders*, one for each position, and the best of them has the position
    that earns most. A draw may rotate the leaders. It also deals the other items into one hand for
    each position, where one of the hand may replace the leader. No item is in two hands, so none
    is shown twice, and the positions need not be drawn one after another.
    """

    cdef Ranking ranking
    cdef Py_ssize_t size, count
    cdef vector[Py_ssize_t] items      # the leaders, best first, and then the others
    cdef vector[Py_ssize_t] standings  # each item's place in `items`
    cdef vector[Py_ssize_t] seats      # for each position, 0 if it earns most, 1 if next, ...
    cdef vector[double] rotations      # the chance that the leaders move up by this many seats
    cdef double doubt, retry_rate      # of all the other items

    def __cinit__(self, Ranking ranking not None, vector[double] effects):
        """`effects` says how much each position earns."""
        cdef Py_ssize_t place
        self.ranking = ranking
        self.size = effects.size()
        self.count = ranking.hopes.size()
        if not 0 < self.size <= self.count:
            raise ValueError("the page does not fit the offer")
        self.items = best_first(ranking.hopes, self.size)
        self.standings = inverse(self.items)
        self.seats = inverse(best_first(effects, self.size))
        for place in range(self.size, self.count):
            self.doubt += ranking.doubts[self.items[place]]
        self.retry_rate = ranking.retry_rate(self.doubt)
        self.weigh_rotations()

    cdef inline double hope(self, Py_ssize_t standing) noexcept:
        return self.ranking.hopes[self.items[standing]]

    cdef int weigh_rotations(self) except -1:
        cdef Py_ssize_t rotation, seat
        cdef double gap
        self.rotations.assign(<size_t>self.size, 1)
        for rotation in range(1, self.size):
            gap = 0
            for seat in range(self.size):
                gap += fabs(self.hope(seat) - self.hope((seat + rotation) % self.size))
            self.rotations[rotation] = 1 / (self.size + self.ranking.gamma * gap / self.size)
            self.rotations[0] -= self.rotations[rotation]
        return 0

    cdef inline double other_chance(self, Py_ssize_t standing, Py_ssize_t seat) noexcept:
        cdef double gap = self.hope(seat) - self.hope(standing)
        cdef double left = 1 - self.retry_rate * self.doubt
        cdef double retry = self.retry_rate * self.ranking.doubts[self.items[standing]]
        return left / (self.count + self.ranking.gamma * gap) + retry / self.size

    cdef double chance_at(self, Py_ssize_t standing, Py_ssize_t seat) noexcept:
        cdef Py_ssize_t other
        cdef double kept = 1
        if standing >= self.size:
            return self.other_chance(standing, seat)
        for other in range(self.size, self.count):
            kept -= self.other_chance(other, seat)
        return kept * self.rotations[(standing - seat + self.size) % self.size]

    def chances(self, vector[Py_ssize_t] page):
        """For each position, the chance that a draw has this page's item there."""
        cdef Py_ssize_t position
        return [
            self.chance_at(self.standings.at(page.at(position)), self.seats[position])
            for position in range(self.size)
        ]

    def at_position(self, Py_ssize_t position):
        """Each item's chance there."""
        cdef Py_ssize_t standing, seat = self.seats.at(position)
        return [self.chance_at(standing, seat) for standing in self.standings]

    def draw(self, uint64_t key, uint64_t rounds, uint64_t draws):
        """The items of a page, by a hash of the arguments."""
        key = scramble(scramble(scramble(key) ^ rounds) ^ draws)
        cdef Py_ssize_t rotation = pick(self.rotations.data(), self.size, keyed_uniform(key, 0, 0))
        cdef Py_ssize_t deal = <Py_ssize_t>(self.size * keyed_uniform(key, 0, 1))
        cdef Py_ssize_t seat, standing, other
        cdef double luck
        page = []
        for seat in self.seats:
            standing = (seat + rotation) % self.size
            luck = keyed_uniform(key, 1, seat)
            other = self.size + (seat + deal) % self.size
            while other < self.count and luck >= 0:
                # An item is in this hand in one deal out of `size`.
                luck -= self.size * self.other_chance(other, seat)
                if luck < 0:
                    standing = other
                other += self.size
            page.append(self.items[standing])
        return page


cdef vector[Py_ssize_t] best_first(const vector[double]& values, Py_ssize_t leaders) except *:
    # The places of the largest values, in order, and then the other places in theirs.
    cdef vector[pair[double, Py_ssize_t]] keys
    cdef vector[Py_ssize_t] order
    cdef vector[char] is_leader = vector[char](values.size())
    cdef Py_ssize_t place
    for place in range(<Py_ssize_t>values.size()):
        keys.push_back(pair[double, Py_ssize_t](-values[place], place))
    partial_sort(keys.begin(), keys.begin() + leaders, keys.end())
    for place in range(leaders):
        order.push_back(keys[place].second)
        is_leader[keys[place].second] = True
    for place in range(<Py_ssize_t>values.size()):
        if not is_leader[place]:
            order.push_back(place)
    return order


cdef vector[Py_ssize_t] inverse(const vector[Py_ssize_t]& order) except *:
    cdef vector[Py_ssize_t] places = vector[Py_ssize_t](order.size())
    cdef size_t place
    for place in range(order.size()):
        places[order[place]] = place
    return places
