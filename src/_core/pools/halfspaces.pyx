"""What the halfspace engines share: the constants, the units and the saved state."""

from libc.float cimport DBL_MAX
from libc.math cimport exp
from libc.string cimport memcmp

from stochad._core.pools.halfspace_kernels cimport LEAF

import numpy as np

from stochad._base.saved import saved_array


cdef extern from "pools/halfspace_dispatch.hpp" namespace "halfspace" nogil:
    const Kernels* choose_kernels(Py_ssize_t width, Py_ssize_t classes, int widest)

# Totals stay finite if no loss counts for more than this.
cdef double LARGEST_LOSS = 1e280
cdef double LARGEST_TOTAL = 1e300


cdef void* allocate(list owner, Py_ssize_t count, Py_ssize_t size) except NULL:
    # Zeroed, aligned to a cache line, and alive as long as `owner`. NumPy asks for huge pages.
    array = np.zeros(count * size + 64, np.uint8)
    cdef unsigned char[::1] view = array
    owner.append(array)
    return &view[(64 - <size_t> &view[0] % 64) % 64]


cdef class HalfspacePool(Pool):
    """Cumulative losses are the truth; weights are remade from them before any can underflow."""

    def __init__(self, grid, double eta, int widest):
        cdef Py_ssize_t column
        Pool.__init__(self, len(grid.centre), grid.classes, eta)
        if grid.planes.shape[1] != self.width + 1 or not 1 <= grid.constants <= grid.classes:
            raise ValueError("the grid's parts do not fit each other")
        self.memory = []
        self.kernels = choose_kernels(self.width, self.outputs, widest)
        self.shape.width = self.width
        self.shape.classes = self.outputs
        self.shape.lanes = LEAF
        self.planes = len(grid.planes)
        self.pairs = self.outputs * (self.outputs - 1)
        self.constants = grid.constants
        self.centre = <double*> allocate(self.memory, 3 * self.width, sizeof(double))
        self.scale = self.centre + self.width
        self.seen = self.scale + self.width
        for column in range(self.width):
            self.centre[column] = grid.centre[column]
            self.scale[column] = grid.scale[column]
        self.constant_losses = <double*> allocate(self.memory, 2 * self.outputs, sizeof(double))
        self.constant_weights = self.constant_losses + self.outputs
        self.unit_factor = exp(-eta)
        self.stale = True

    def replay(self, X, losses, out=None):
        """Charge each row in turn, writing the mass before each charge to `out` if given."""
        self.replaying = True
        self.charging_only = out is None
        try:
            Pool.replay(self, X, losses, out)
        finally:
            self.replaying = self.charging_only = False

    def contenders(self):
        """Each hypothesis's loss less a common amount, or inf if its weight is negligible."""
        raise NotImplementedError

    cdef void to_units(self, const double* x, double* units) noexcept nogil:
        cdef Py_ssize_t column
        for column in range(self.width):
            units[column] = (x[column] - self.centre[column]) / self.scale[column]

    cdef bint has_sides(self, const double* units) noexcept nogil:
        return self.sides_known and memcmp(units, self.seen, self.width * sizeof(double)) == 0

    cdef double book(self, const double* loss, double* excess) noexcept nogil:
        # Moves the least loss to `shared` and charges the constants. Returns the largest excess.
        cdef Py_ssize_t output
        cdef double least = LARGEST_LOSS, most = 0
        for output in range(self.outputs):
            least = min(least, loss[output])
        self.shared += least
        for output in range(self.outputs):
            excess[output] = min(loss[output], LARGEST_LOSS) - least
            self.constant_losses[output] += excess[output]
            most = max(most, excess[output])
        return most

    cdef void to_factors(self, const double* excess, double* factors) noexcept nogil:
        # Also multiplies the constants' weights.
        cdef Py_ssize_t output
        for output in range(self.outputs):
            if excess[output] == 0 or excess[output] == 1:
                factors[output] = self.unit_factor if excess[output] else 1
            else:
                factors[output] = exp(-self.eta * excess[output])
            self.constant_weights[output] *= factors[output]

    cdef double least_constant(self) noexcept nogil:
        cdef Py_ssize_t output
        cdef double least = self.constant_losses[0]
        for output in range(self.constants):
            least = min(least, self.constant_losses[output])
        return least

    cdef double max_lag(self, double nats) noexcept nogil:
        # The lag that shrinks a weight by exp(-nats).
        return min(nats / self.eta, DBL_MAX) if self.eta > 0 else DBL_MAX

    cdef double weigh_constants(self, double best, double max_lag) noexcept nogil:
        cdef Py_ssize_t output
        cdef double lag, total = 0
        for output in range(self.constants):
            lag = self.constant_losses[output] - best
            self.constant_weights[output] = exp(-self.eta * lag) if lag <= max_lag else 0
            total += self.constant_weights[output]
        return total

    cdef void copy_constants(self, double* mass) noexcept nogil:
        cdef Py_ssize_t output
        for output in range(self.outputs):
            mass[output] = self.constant_weights[output]

    cdef void normalise(self, double* mass) noexcept nogil:
        cdef Py_ssize_t output
        cdef double total = 0
        for output in range(self.outputs):
            total += mass[output]
        for output in range(self.outputs):
            mass[output] /= total

    cdef dict saved(self, losses, charged, pending):
        # Each hypothesis has lost `shared`, plus its entry in `constants` or in the (planes, pairs)
        # table `losses`, plus what it loses on pending[charged[its plane]:]. A pending round is
        # its input in the grid's units, then a loss for each class.
        return {
            "shared": np.array([self.shared]),
            "constants": np.array(<double[:self.constants]> self.constant_losses),
            "losses": losses,
            "charged": charged,
            "pending": pending,
        }

    cdef tuple checked(self, state):
        # Loads the shared loss and the constants, and returns the other arguments of `saved`.
        cdef Py_ssize_t output
        shared = saved_array(state, "shared", 1)
        constants = saved_array(state, "constants", self.constants)
        losses = saved_array(state, "losses", self.planes, self.pairs)
        charged = saved_array(state, "charged", self.planes, dtype=np.int32)
        pending = saved_array(state, "pending", None, self.width + self.outputs, finite=False)
        for values, least, most in [
            (shared, 0, LARGEST_TOTAL),
            (constants, 0, LARGEST_TOTAL),
            (losses, 0, LARGEST_TOTAL),
            (charged, 0, len(pending)),
            (pending[:, :self.width], -np.inf, np.inf),
            (pending[:, self.width:], 0, LARGEST_LOSS),
        ]:
            if values.size and not least <= values.min() <= values.max() <= most:
                raise ValueError("the saved losses of the halfspaces are out of range")
        self.shared = shared[0]
        for output in range(self.constants):
            self.constant_losses[output] = constants[output]
        self.stale = True
        return losses, charged, pending
