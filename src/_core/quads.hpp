// Four doubles at a time, in AVX2 and in plain C++. The two round alike, so results are equal.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#if defined(__x86_64__) || defined(_M_X64)
#define QUADS_HAVE_AVX2
#include <immintrin.h>

#include "cpu.hpp"
#endif

// Code between these two may use AVX2, and must be called only if `cpu::features().avx2`.
#if defined(__clang__)
#define BEGIN_AVX2 \
    _Pragma("clang attribute push(__attribute__((target(\"avx2\"))), apply_to = function)")
#define END_AVX2 _Pragma("clang attribute pop")
#elif defined(__GNUC__)
#define BEGIN_AVX2 _Pragma("GCC push_options") _Pragma("GCC target(\"avx2\")")
#define END_AVX2 _Pragma("GCC pop_options")
#else
#define BEGIN_AVX2
#define END_AVX2
#endif

#ifdef _MSC_VER
#define INLINED __forceinline
#else
#define INLINED inline __attribute__((always_inline))
#endif

namespace quads {

template <class Item>
INLINED void prefetch(const Item* from, std::ptrdiff_t count) {
    for (std::ptrdiff_t at = 0; at < count; at += 64 / sizeof(Item)) {
#if defined(__GNUC__)
        __builtin_prefetch(from + at);
#elif defined(QUADS_HAVE_AVX2)
        _mm_prefetch(reinterpret_cast<const char*>(from + at), _MM_HINT_T0);
#endif
    }
}

INLINED int lowest_bit(unsigned bits) {
#ifdef __GNUC__
    return __builtin_ctz(bits);
#else
    int place = 0;
    while (!(bits >> place & 1)) ++place;
    return place;
#endif
}

// Row i is the mask whose four bits spell i.
alignas(64) constexpr std::int64_t MASKS[16][4] = {
    {0, 0, 0, 0},   {-1, 0, 0, 0},   {0, -1, 0, 0},   {-1, -1, 0, 0},
    {0, 0, -1, 0},  {-1, 0, -1, 0},  {0, -1, -1, 0},  {-1, -1, -1, 0},
    {0, 0, 0, -1},  {-1, 0, 0, -1},  {0, -1, 0, -1},  {-1, -1, 0, -1},
    {0, 0, -1, -1}, {-1, 0, -1, -1}, {0, -1, -1, -1}, {-1, -1, -1, -1}};

namespace portable {

struct Quad {
    double at[4];
};

INLINED std::uint64_t raw(double value) {
    std::uint64_t bits;
    std::memcpy(&bits, &value, sizeof bits);
    return bits;
}

INLINED double cooked(std::uint64_t bits) {
    double value;
    std::memcpy(&value, &bits, sizeof value);
    return value;
}

#define EACH(name, result)                        \
    INLINED Quad name(Quad left, Quad right) {    \
        for (int i = 0; i < 4; ++i) {             \
            const double a = left.at[i], b = right.at[i]; \
            left.at[i] = result;                  \
        }                                         \
        return left;                              \
    }
EACH(add, a + b)
EACH(sub, a - b)
EACH(mul, a * b)
EACH(lesser, a < b ? a : b)
EACH(exceeds, cooked(0 - std::uint64_t(a > b)))
EACH(at_most, cooked(0 - std::uint64_t(a <= b)))
EACH(only, cooked(raw(a) & raw(b)))
EACH(unless, cooked(~raw(a) & raw(b)))
EACH(toggle, cooked(raw(a) ^ raw(b)))
#undef EACH

INLINED Quad splat(double a) { return {{a, a, a, a}}; }
INLINED Quad load(const double* from) { return {{from[0], from[1], from[2], from[3]}}; }
INLINED void store(double* to, Quad a) { std::memcpy(to, a.at, sizeof a); }
INLINED double sum_of(Quad a) { return (a.at[0] + a.at[2]) + (a.at[1] + a.at[3]); }

INLINED double least_of(Quad a) {
    a = lesser(a, {{a.at[2], a.at[3], 0, 0}});
    return a.at[0] < a.at[1] ? a.at[0] : a.at[1];
}

INLINED Quad mask_of(unsigned bits) {
    Quad mask;
    std::memcpy(mask.at, MASKS[bits & 15], sizeof mask);
    return mask;
}

INLINED unsigned bits_of(Quad mask) {
    unsigned bits = 0;
    for (int i = 0; i < 4; ++i) bits |= unsigned(raw(mask.at[i]) >> 63) << i;
    return bits;
}

INLINED Quad shift_to_exponent(Quad a) {
    for (double& value : a.at) value = cooked(raw(value) << 52);
    return a;
}

}  // namespace portable
}  // namespace quads

#ifdef QUADS_HAVE_AVX2

BEGIN_AVX2
namespace quads::avx2 {

using Quad = __m256d;

INLINED Quad add(Quad a, Quad b) { return _mm256_add_pd(a, b); }
INLINED Quad sub(Quad a, Quad b) { return _mm256_sub_pd(a, b); }
INLINED Quad mul(Quad a, Quad b) { return _mm256_mul_pd(a, b); }
INLINED Quad lesser(Quad a, Quad b) { return _mm256_min_pd(a, b); }
INLINED Quad exceeds(Quad a, Quad b) { return _mm256_cmp_pd(a, b, _CMP_GT_OQ); }
INLINED Quad at_most(Quad a, Quad b) { return _mm256_cmp_pd(a, b, _CMP_LE_OQ); }
INLINED Quad only(Quad mask, Quad a) { return _mm256_and_pd(mask, a); }
INLINED Quad unless(Quad mask, Quad a) { return _mm256_andnot_pd(mask, a); }
INLINED Quad toggle(Quad a, Quad b) { return _mm256_xor_pd(a, b); }
INLINED Quad splat(double a) { return _mm256_set1_pd(a); }
INLINED Quad load(const double* from) { return _mm256_loadu_pd(from); }
INLINED void store(double* to, Quad a) { _mm256_storeu_pd(to, a); }
INLINED unsigned bits_of(Quad mask) { return _mm256_movemask_pd(mask); }

INLINED double sum_of(Quad a) {
    const __m128d half = _mm_add_pd(_mm256_castpd256_pd128(a), _mm256_extractf128_pd(a, 1));
    return _mm_cvtsd_f64(_mm_add_sd(half, _mm_unpackhi_pd(half, half)));
}

INLINED double least_of(Quad a) {
    const __m128d half = _mm_min_pd(_mm256_castpd256_pd128(a), _mm256_extractf128_pd(a, 1));
    return _mm_cvtsd_f64(_mm_min_sd(half, _mm_unpackhi_pd(half, half)));
}

INLINED Quad mask_of(unsigned bits) {
    return _mm256_castsi256_pd(
        _mm256_load_si256(reinterpret_cast<const __m256i*>(MASKS[bits & 15])));
}

INLINED Quad shift_to_exponent(Quad a) {
    return _mm256_castsi256_pd(_mm256_slli_epi64(_mm256_castpd_si256(a), 52));
}

}  // namespace quads::avx2
END_AVX2

#endif
