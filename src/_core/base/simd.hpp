// Packs of doubles, with the same operations in a namespace for each instruction set.
//
//   scalar       1 double    any compiler
//   portable     4 doubles   any compiler
//   register128  2 doubles   GCC and Clang vector extensions: NEON or SSE2
//   vector128    4 doubles   two of those
//   avx2         4 doubles
//   avx512       8 doubles   no masks, which only the halfspace kernels use
//
// A kernel is written once, and included in each namespace that it serves. The packs of four round
// alike in every operation but `mul_add`, which only AVX fuses. A mask has all bits set or none.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "cpu.hpp"

#ifdef CPU_X86
#include <immintrin.h>
#endif

namespace simd {

using Size = std::ptrdiff_t;

// Row i is the mask whose four bits spell i.
alignas(64) constexpr std::int64_t MASKS[16][4] = {
    {0, 0, 0, 0},   {-1, 0, 0, 0},   {0, -1, 0, 0},   {-1, -1, 0, 0},
    {0, 0, -1, 0},  {-1, 0, -1, 0},  {0, -1, -1, 0},  {-1, -1, -1, 0},
    {0, 0, 0, -1},  {-1, 0, 0, -1},  {0, -1, 0, -1},  {-1, -1, 0, -1},
    {0, 0, -1, -1}, {-1, 0, -1, -1}, {0, -1, -1, -1}, {-1, -1, -1, -1}};

namespace scalar {

using Pack = double;
constexpr Size WIDTH = 1;

INLINED std::uint64_t to_bits(double value) {
    std::uint64_t bits;
    std::memcpy(&bits, &value, sizeof bits);
    return bits;
}

INLINED double from_bits(std::uint64_t bits) {
    double value;
    std::memcpy(&value, &bits, sizeof value);
    return value;
}

INLINED Pack splat(double a) { return a; }
INLINED Pack load(const double* from) { return *from; }
// Entries `step` apart. Past the `left` that exist, the last one repeats.
INLINED Pack load_spaced(const double* from, Size, Size) { return *from; }
INLINED void store(double* to, Pack a) { *to = a; }
INLINED Pack add(Pack a, Pack b) { return a + b; }
INLINED Pack sub(Pack a, Pack b) { return a - b; }
INLINED Pack mul(Pack a, Pack b) { return a * b; }
INLINED Pack mul_add(Pack a, Pack b, Pack c) { return a * b + c; }
INLINED Pack min(Pack a, Pack b) { return a < b ? a : b; }
INLINED Pack max(Pack a, Pack b) { return a > b ? a : b; }
INLINED Pack abs(Pack a) { return std::fabs(a); }
INLINED Pack where_equal(Pack a, Pack b, Pack value) { return a == b ? value : 0.0; }
// A byte for each entry, in its low bits, and a choice by one of those bits.
INLINED Pack load_widened(const std::uint8_t* from) { return from_bits(*from); }
INLINED Pack if_bit(Pack bytes, int bit, Pack yes, Pack no) {
    const std::uint64_t mask = 0 - (to_bits(bytes) >> bit & 1);
    return from_bits((to_bits(yes) & mask) | (to_bits(no) & ~mask));
}
INLINED double sum_of(Pack a) { return a; }
INLINED double min_of(Pack a) { return a; }
INLINED double max_of(Pack a) { return a; }

// a * 2^k, where k is in the low bits of `power`.
INLINED Pack add_to_exponent(Pack a, Pack power) {
    return from_bits(to_bits(a) + (to_bits(power) << 52));
}

INLINED Pack greater(Pack a, Pack b) { return from_bits(0 - std::uint64_t(a > b)); }
INLINED Pack less_equal(Pack a, Pack b) { return from_bits(0 - std::uint64_t(a <= b)); }
INLINED Pack bit_and(Pack a, Pack b) { return from_bits(to_bits(a) & to_bits(b)); }
INLINED Pack andnot(Pack a, Pack b) { return from_bits(~to_bits(a) & to_bits(b)); }
INLINED Pack bit_xor(Pack a, Pack b) { return from_bits(to_bits(a) ^ to_bits(b)); }
INLINED unsigned bits_of(Pack mask) { return unsigned(to_bits(mask) >> 63); }

#include "simd_math.hpp"

}  // namespace scalar

namespace scalar_pair {
namespace half = scalar;
#include "simd_doubled.hpp"
}  // namespace scalar_pair

namespace portable {
namespace half = scalar_pair;
#include "simd_doubled.hpp"
#include "simd_math.hpp"
}  // namespace portable

#ifdef __GNUC__
namespace register128 {

using Pack = double __attribute__((vector_size(16)));
using Bits = std::uint64_t __attribute__((vector_size(16)));
constexpr Size WIDTH = 2;

INLINED Pack splat(double a) { return Pack{a, a}; }
INLINED void store(double* to, Pack a) { std::memcpy(to, &a, sizeof a); }

INLINED Pack load(const double* from) {
    Pack a;
    std::memcpy(&a, from, sizeof a);
    return a;
}

INLINED Pack load_spaced(const double* from, Size step, Size left) {
    return Pack{from[0], from[left > 1 ? step : 0]};
}

INLINED Pack greater(Pack a, Pack b) { return Pack(a > b); }
INLINED Pack less_equal(Pack a, Pack b) { return Pack(a <= b); }
INLINED Pack bit_and(Pack a, Pack b) { return Pack(Bits(a) & Bits(b)); }
INLINED Pack andnot(Pack a, Pack b) { return Pack(~Bits(a) & Bits(b)); }
INLINED Pack bit_xor(Pack a, Pack b) { return Pack(Bits(a) ^ Bits(b)); }
INLINED unsigned bits_of(Pack mask) { return (Bits(mask)[0] & 1) | (Bits(mask)[1] & 2); }
INLINED Pack add(Pack a, Pack b) { return a + b; }
INLINED Pack sub(Pack a, Pack b) { return a - b; }
INLINED Pack mul(Pack a, Pack b) { return a * b; }
INLINED Pack mul_add(Pack a, Pack b, Pack c) { return a * b + c; }
INLINED Pack min(Pack a, Pack b) { return a < b ? a : b; }
INLINED Pack max(Pack a, Pack b) { return a > b ? a : b; }
INLINED Pack abs(Pack a) { return andnot(splat(-0.0), a); }
INLINED Pack where_equal(Pack a, Pack b, Pack value) { return bit_and(Pack(a == b), value); }
INLINED Pack add_to_exponent(Pack a, Pack power) { return Pack(Bits(a) + (Bits(power) << 52)); }
INLINED Pack load_widened(const std::uint8_t* from) { return Pack(Bits{from[0], from[1]}); }
INLINED Pack if_bit(Pack bytes, int bit, Pack yes, Pack no) {
    const Bits mask = -(Bits(bytes) >> bit & 1);
    return Pack((Bits(yes) & mask) | (Bits(no) & ~mask));
}
INLINED double sum_of(Pack a) { return a[0] + a[1]; }
INLINED double min_of(Pack a) { return scalar::min(a[0], a[1]); }
INLINED double max_of(Pack a) { return scalar::max(a[0], a[1]); }

#include "simd_math.hpp"

}  // namespace register128

namespace vector128 {
namespace half = register128;
#include "simd_doubled.hpp"
#include "simd_math.hpp"
}  // namespace vector128
#endif

}  // namespace simd

#ifdef CPU_X86

BEGIN_TARGET("avx2,fma")
namespace simd::avx2 {

using Pack = __m256d;
constexpr Size WIDTH = 4;

INLINED Pack splat(double a) { return _mm256_set1_pd(a); }
INLINED Pack load(const double* from) { return _mm256_loadu_pd(from); }
INLINED void store(double* to, Pack a) { _mm256_storeu_pd(to, a); }
INLINED Pack add(Pack a, Pack b) { return _mm256_add_pd(a, b); }
INLINED Pack sub(Pack a, Pack b) { return _mm256_sub_pd(a, b); }
INLINED Pack mul(Pack a, Pack b) { return _mm256_mul_pd(a, b); }
INLINED Pack mul_add(Pack a, Pack b, Pack c) { return _mm256_fmadd_pd(a, b, c); }
INLINED Pack min(Pack a, Pack b) { return _mm256_min_pd(a, b); }
INLINED Pack max(Pack a, Pack b) { return _mm256_max_pd(a, b); }
INLINED Pack greater(Pack a, Pack b) { return _mm256_cmp_pd(a, b, _CMP_GT_OQ); }
INLINED Pack less_equal(Pack a, Pack b) { return _mm256_cmp_pd(a, b, _CMP_LE_OQ); }
INLINED Pack bit_and(Pack a, Pack b) { return _mm256_and_pd(a, b); }
INLINED Pack andnot(Pack a, Pack b) { return _mm256_andnot_pd(a, b); }
INLINED Pack bit_xor(Pack a, Pack b) { return _mm256_xor_pd(a, b); }
INLINED Pack abs(Pack a) { return andnot(splat(-0.0), a); }
INLINED unsigned bits_of(Pack mask) { return _mm256_movemask_pd(mask); }

INLINED Pack where_equal(Pack a, Pack b, Pack value) {
    return bit_and(_mm256_cmp_pd(a, b, _CMP_EQ_OQ), value);
}

INLINED Pack load_widened(const std::uint8_t* from) {
    int bytes;
    std::memcpy(&bytes, from, sizeof bytes);
    return _mm256_castsi256_pd(_mm256_cvtepu8_epi64(_mm_cvtsi32_si128(bytes)));
}
INLINED Pack if_bit(Pack bytes, int bit, Pack yes, Pack no) {
    const __m256i as_sign = _mm256_slli_epi64(_mm256_castpd_si256(bytes), 63 - bit);
    return _mm256_blendv_pd(no, yes, _mm256_castsi256_pd(as_sign));
}

INLINED Pack load_spaced(const double* from, Size step, Size left) {
    if (left >= WIDTH) return _mm256_setr_pd(from[0], from[step], from[2 * step], from[3 * step]);
    const double last = from[(left - 1) * step];
    return _mm256_setr_pd(from[0], left > 1 ? from[step] : last, last, last);
}

#define FOLD(name, operation)                                                              \
    INLINED double name(Pack a) {                                                          \
        const __m128d half = operation(_mm256_castpd256_pd128(a), _mm256_extractf128_pd(a, 1)); \
        return _mm_cvtsd_f64(operation(half, _mm_unpackhi_pd(half, half)));                \
    }
FOLD(sum_of, _mm_add_pd)
FOLD(min_of, _mm_min_pd)
FOLD(max_of, _mm_max_pd)
#undef FOLD

INLINED Pack add_to_exponent(Pack a, Pack power) {
    const __m256i shift = _mm256_slli_epi64(_mm256_castpd_si256(power), 52);
    return _mm256_castsi256_pd(_mm256_add_epi64(_mm256_castpd_si256(a), shift));
}

#include "simd_math.hpp"

}  // namespace simd::avx2
END_TARGET

BEGIN_TARGET("avx512f,avx2,fma")
namespace simd::avx512 {

using Pack = __m512d;
constexpr Size WIDTH = 8;

INLINED Pack splat(double a) { return _mm512_set1_pd(a); }
INLINED Pack load(const double* from) { return _mm512_loadu_pd(from); }
INLINED void store(double* to, Pack a) { _mm512_storeu_pd(to, a); }
INLINED Pack add(Pack a, Pack b) { return _mm512_add_pd(a, b); }
INLINED Pack sub(Pack a, Pack b) { return _mm512_sub_pd(a, b); }
INLINED Pack mul(Pack a, Pack b) { return _mm512_mul_pd(a, b); }
INLINED Pack mul_add(Pack a, Pack b, Pack c) { return _mm512_fmadd_pd(a, b, c); }
INLINED Pack min(Pack a, Pack b) { return _mm512_min_pd(a, b); }
INLINED Pack max(Pack a, Pack b) { return _mm512_max_pd(a, b); }
INLINED Pack abs(Pack a) { return _mm512_abs_pd(a); }
INLINED double sum_of(Pack a) { return _mm512_reduce_add_pd(a); }
INLINED double min_of(Pack a) { return _mm512_reduce_min_pd(a); }
INLINED double max_of(Pack a) { return _mm512_reduce_max_pd(a); }

INLINED Pack where_equal(Pack a, Pack b, Pack value) {
    return _mm512_maskz_mov_pd(_mm512_cmp_pd_mask(a, b, _CMP_EQ_OQ), value);
}

INLINED Pack load_widened(const std::uint8_t* from) {
    const __m128i bytes = _mm_loadl_epi64(reinterpret_cast<const __m128i*>(from));
    return _mm512_castsi512_pd(_mm512_cvtepu8_epi64(bytes));
}
INLINED Pack if_bit(Pack bytes, int bit, Pack yes, Pack no) {
    const __m512i wanted = _mm512_set1_epi64(1 << bit);
    const __mmask8 mask = _mm512_test_epi64_mask(_mm512_castpd_si512(bytes), wanted);
    return _mm512_mask_blend_pd(mask, no, yes);
}

INLINED Pack load_spaced(const double* from, Size step, Size left) {
    if (step == 1) {
        const __mmask8 present = __mmask8(left < WIDTH ? (1 << left) - 1 : 0xFF);
        return _mm512_mask_loadu_pd(splat(from[(left < WIDTH ? left : WIDTH) - 1]), present, from);
    }
    const __m256d low = avx2::load_spaced(from, step, left);
    const __m256d high = left > 4 ? avx2::load_spaced(from + 4 * step, step, left - 4)
                                  : avx2::splat(from[(left - 1) * step]);
    return _mm512_insertf64x4(_mm512_castpd256_pd512(low), high, 1);
}

INLINED Pack add_to_exponent(Pack a, Pack power) {
    const __m512i shift = _mm512_slli_epi64(_mm512_castpd_si512(power), 52);
    return _mm512_castsi512_pd(_mm512_add_epi64(_mm512_castpd_si512(a), shift));
}

#include "simd_math.hpp"

}  // namespace simd::avx512
END_TARGET

#endif
