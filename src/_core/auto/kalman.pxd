# The covariance steps of a Kalman filter on the weights of a linear model.
# A covariance is a symmetric size-by-size block whose rows lie `stride` apart.

from libc.math cimport exp


cdef inline void softmax(double* scores, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t index
    cdef double top = scores[0], total = 0
    for index in range(count):
        top = max(top, scores[index])
    for index in range(count):
        scores[index] = exp(max(scores[index] - top, -40.0))
        total += scores[index]
    for index in range(count):
        scores[index] /= total


cdef inline double dot(const double* one, const double* two, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t index
    cdef double even = 0, odd = 0
    for index in range(size // 2):
        even += one[2 * index] * two[2 * index]
        odd += one[2 * index + 1] * two[2 * index + 1]
    return even + odd + (one[size - 1] * two[size - 1] if size % 2 else 0)


cdef inline void add_scaled(
    double* total, double scale, const double* part, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(size):
        total[index] += scale * part[index]


cdef inline double project(
    const double* covariance, Py_ssize_t stride, const double* x, Py_ssize_t size, double* gain
) noexcept nogil:
    # Sets gain = covariance @ x and returns x @ gain, the variance of the model's output.
    cdef Py_ssize_t row
    for row in range(size):
        gain[row] = dot(covariance + row * stride, x, size)
    return max(0.0, dot(x, gain, size))


cdef inline void absorb(
    double* covariance, Py_ssize_t stride, double* gain, Py_ssize_t size,
    double root, double drift, double ceiling,
) noexcept nogil:
    # Takes off (root * gain)(root * gain)', which is exactly symmetric, and scales `gain` so. Then
    # adds `drift` to each variance under `ceiling`, so that the weights can follow a change.
    cdef Py_ssize_t row
    for row in range(size):
        gain[row] *= root
    for row in range(size):
        add_scaled(covariance + row * stride, -gain[row], gain, size)
        if covariance[row * stride + row] < ceiling:
            covariance[row * stride + row] += drift


cdef inline list shares(dict weights):
    # Weights of either sign, by description, as pairs (share, description), heaviest first.
    total = sum([abs(weight) for weight in weights.values()]) or 1
    return sorted([(float(abs(weights[words]) / total), words) for words in weights], reverse=True)
