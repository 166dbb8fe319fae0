# A convex cell as the list of its corners, where every corner lies on just rank - 1 facets.

from libc.stdint cimport uint32_t, uint64_t

# `facets` has a bit for each of the rank - 1 cuts that meet at a corner. The absolute values of
# `at` add up to 1. A type for each rank lets the compiler unroll the loops.
cdef struct Corner2:
    uint64_t facets
    double at[2]
cdef struct Corner3:
    uint64_t facets
    double at[3]
cdef struct Corner4:
    uint64_t facets
    double at[4]
cdef struct Corner5:
    uint64_t facets
    double at[5]
cdef struct Corner6:
    uint64_t facets
    double at[6]

ctypedef fused Corner:
    Corner2
    Corner3
    Corner4
    Corner5
    Corner6


cdef inline int rank_of(Corner* corner) noexcept nogil:
    return sizeof(corner.at) // sizeof(double)


cdef inline double height(Corner* corner, const double* side) noexcept nogil:
    cdef double total = side[0] * corner.at[0]
    for j in range(1, rank_of(corner)):
        total += side[j] * corner.at[j]
    return total


cdef inline Py_ssize_t cut(
    Corner* corners, Py_ssize_t count, const double* side, Corner* out, double* heights
) except -1 nogil:
    # Writes the corners of the part where side.v > 0, and returns their number.
    # `out` needs room for count + count^2 / 4 corners, and `heights` is 3 * count of scratch.
    cdef double* kept_heights = heights + count
    cdef uint32_t* cut_off = <uint32_t*>(heights + 2 * count)
    cdef uint32_t* ends = cut_off + count
    cdef Py_ssize_t i, k, edges, kept = 0, lost = 0
    cdef uint64_t apart, used = 0
    for i in range(count):
        heights[i] = kept_heights[kept] = height(corners + i, side)
        out[kept] = corners[i]
        cut_off[lost] = i
        kept += heights[i] > 0
        lost += heights[i] <= 0
        used |= corners[i].facets
    cdef uint64_t facet = ~used & (used + 1)
    if facet == 0:
        with gil:
            raise MemoryError("a cell of these rows has too many facets")

    cdef Py_ssize_t total = kept
    cdef double near, far, reciprocal
    cdef Corner* end
    for i in range(kept):
        # Two corners share an edge if they differ in one facet.
        edges = 0
        for k in range(lost):
            apart = out[i].facets & ~corners[cut_off[k]].facets
            ends[edges] = cut_off[k]
            edges += apart & (apart - 1) == 0
        for k in range(edges):
            end = corners + ends[k]
            reciprocal = 1 / (kept_heights[i] - heights[ends[k]])
            near = -heights[ends[k]] * reciprocal
            far = kept_heights[i] * reciprocal
            out[total].facets = out[i].facets & end.facets | facet
            for j in range(rank_of(corners)):
                out[total].at[j] = near * out[i].at[j] + far * end.at[j]
            total += 1
    return total
