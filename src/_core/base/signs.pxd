# A prediction keeps to the sign of the targets, while those have had only one.

cdef enum:
    NEGATIVE = 1
    POSITIVE = 2
    CLAMPS = 4  # once a target is learned; a model from an earlier format answers as it did


cdef inline int with_sign_of(int signs, double target) noexcept nogil:
    return signs | CLAMPS | (NEGATIVE if target < 0 else 0) | (POSITIVE if target > 0 else 0)


cdef inline double within_signs(int signs, double prediction) noexcept nogil:
    if signs == CLAMPS | POSITIVE and prediction < 0:
        return 0
    if signs == CLAMPS | NEGATIVE and prediction > 0:
        return 0
    return prediction
