"""The lock that lets one call at a time into a learner."""

from cpython.exc cimport PyErr_CheckSignals
from cpython.pythread cimport (
    NOWAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_get_thread_ident,
    PyThread_release_lock,
)

import os


cdef extern from "pythread.h":
    int PY_LOCK_ACQUIRED
    int PyThread_acquire_lock_timed(PyThread_type_lock, long long microseconds, int) nogil


cdef long forks = 0


def count_fork():
    global forks
    forks += 1


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=count_fork)


cdef class Lock:
    """Other threads wait. A call from inside a call raises, where a plain lock would hang."""

    def __cinit__(self):
        self.lock = PyThread_allocate_lock()
        if self.lock == NULL:
            raise MemoryError

    def __dealloc__(self):
        if self.lock != NULL:
            PyThread_free_lock(self.lock)

    cdef int acquire(self) except -1:
        cdef bint acquired = PyThread_acquire_lock(self.lock, NOWAIT_LOCK)
        if not acquired and self.held and self.holder == PyThread_get_thread_ident():
            raise RuntimeError("the learner was called from inside one of its own calls")
        if not acquired and self.forks != forks:
            raise RuntimeError(
                "this process was forked while another thread was using the learner, so its copy "
                "is half way through a call; fork between calls, or load a saved model"
            )
        while not acquired:
            PyErr_CheckSignals()
            with nogil:
                acquired = PyThread_acquire_lock_timed(self.lock, 50_000, 0) == PY_LOCK_ACQUIRED
        self.held = True
        self.forks = forks
        self.holder = PyThread_get_thread_ident()
        return 0

    cdef void release(self) noexcept:
        if self.held:
            self.held = False
            PyThread_release_lock(self.lock)

    def __enter__(self):
        self.acquire()

    def __exit__(self, kind, error, traceback):
        self.release()
