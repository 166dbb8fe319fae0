# Splits text into words, in any script, without the GIL. Saved weights are found by these hashes,
# so they are part of the checkpoint format.

from cpython.object cimport PyObject
from libc.stdint cimport uint32_t, uint64_t

cdef extern from "Python.h" nogil:
    int PyUnicode_KIND(PyObject*)
    void* PyUnicode_DATA(PyObject*)
    Py_ssize_t PyUnicode_GET_LENGTH(PyObject*)
    uint32_t PyUnicode_READ(int kind, const void* data, Py_ssize_t index)
    bint Py_UNICODE_ISALNUM(uint32_t)
    bint Py_UNICODE_ISSPACE(uint32_t)
    uint32_t Py_UNICODE_TOLOWER(uint32_t)

cdef enum:
    STEM = 4  # the letters in a word's prefix

cdef enum Role:
    SPACE
    LETTER
    MARK       # punctuation or a symbol
    IDEOGRAPH  # of a script without spaces, in which each character counts as a word


cdef struct Word:
    Py_ssize_t start, stop  # its place in the text
    uint64_t key            # a hash of it in lower case
    uint64_t stem           # of its first letters, or 0 if it has no more
    Role role


cdef inline Role role_of(uint32_t c) noexcept nogil:
    if c < 128:
        if <uint32_t>((c | 32) - 97) < 26 or <uint32_t>(c - 48) < 10:
            return LETTER
        return SPACE if c <= 32 else MARK
    if Py_UNICODE_ISSPACE(c):
        return SPACE
    # Thai and Lao, Myanmar, Khmer, then kana and Han.
    if 0xE00 <= c < 0xF00 or 0x1000 <= c < 0x10A0 or 0x1780 <= c < 0x1800:
        return IDEOGRAPH
    if 0x3040 <= c < 0xA000 or 0xF900 <= c < 0xFB00 or 0x20000 <= c < 0x40000:
        return IDEOGRAPH
    if Py_UNICODE_ISALNUM(c):
        return LETTER
    # Within the alphabets' blocks, what is left is mostly accents and vowel signs.
    return LETTER if 0x300 <= c < 0x2000 and c not in (0x60C, 0x61B, 0x61F, 0x964, 0x965) else MARK


cdef inline bint next_word(PyObject* text, Word* word) noexcept nogil:
    # Finds the first word or mark from `word.stop` on.
    cdef int kind = PyUnicode_KIND(text)
    cdef const void* data = PyUnicode_DATA(text)
    cdef Py_ssize_t place = word.stop, length = PyUnicode_GET_LENGTH(text), start
    cdef uint32_t c = 0
    cdef uint64_t key = 0xCBF29CE484222325ULL, stem = 0
    cdef Role role = SPACE
    while role == SPACE:
        if place == length:
            return False
        c = PyUnicode_READ(kind, data, place)
        role = role_of(c)
        place += 1
    start = place - 1
    while True:
        key = (key ^ (c | 32 * (role == LETTER) if c < 128 else Py_UNICODE_TOLOWER(c)))
        key *= 0x100000001B3ULL  # FNV-1a
        if role != LETTER or place == length:
            break
        c = PyUnicode_READ(kind, data, place)
        if role_of(c) != LETTER:
            break
        stem = key if place - start == STEM else stem
        place += 1
    word[0] = Word(start, place, key, stem, role)
    return True
