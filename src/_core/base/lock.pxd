from cpython.pythread cimport PyThread_type_lock


cdef class Lock:
    cdef PyThread_type_lock lock
    cdef bint held
    cdef long holder  # the thread that holds it; read and written only with the GIL
    cdef long forks   # those that lay behind the process which last took it

    cdef int acquire(self) except -1
    cdef void release(self) noexcept
