cdef enum LossForm:
    ABSOLUTE
    SQUARED
    PINBALL
    CUSTOM


cdef class TargetLoss:
    cdef readonly str kind           # "absolute", "squared", "pinball" or "custom"
    cdef readonly double quantile    # the pinball loss's level; 0.5 for the others
    cdef readonly bint convex        # in the prediction, so that playing a mean is safe
    cdef readonly object function    # the user's callable, or None
    cdef LossForm form

    # In the user's units. A custom loss takes the GIL and raises unless it is finite and >= 0.
    cdef double value(self, double prediction, double target) except? -1 nogil
    cdef double call_function(self, double prediction, double target) except? -1
