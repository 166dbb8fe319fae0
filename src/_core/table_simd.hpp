// The passes of the bare kernels, compiled for AVX-512, for AVX2 and for any processor.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace table_simd {

using Size = std::ptrdiff_t;

// Weights are 2^600 * exp(max(x, -1000)). So even a prior of 5e-324 outweighs the floor,
// and no sum meets a subnormal number, each of which costs about 150 cycles.
constexpr double LEAST_EXPONENT = -1000.0;
constexpr Size MOST_MATCHED_ACTIONS = 8;

struct Tally {
    double expected = 0.0;    // the weighted sum of the losses
    double least = INFINITY;  // the smallest new total
    double peak = 0.0;        // the largest magnitude of a loss
};

// Memory that the next pass will read, fetched while `weigh` computes.
struct Ahead {
    const char* start = nullptr;
    Size bytes_per_expert = 0;
};

struct Passes {
    double (*weigh)(const double*, const double*, double, double, double*, Size, Ahead);
    void (*pay)(const double*, const double*, const double*, double*, Size, Tally*);
    void (*blend)(double*, double, const double*, double, Size);
    bool (*mix_choices)(const double*, const double*, Size, Size, double*);
    bool (*mix_chances)(const double*, const double*, Size, Size, double*);
    double (*charge_choices)(const double*, Size, double, const double*, double*, Size);
    double (*charge_chances)(const double*, Size, double, const double*, double*, Size);
};

namespace portable {

using Pack = double;
constexpr Size WIDTH = 1;

inline Pack splat(double a) { return a; }
inline Pack load(const double* from) { return *from; }
inline Pack load_some(const double* from, Size) { return *from; }
inline Pack load_spaced(const double* from, Size, Size) { return *from; }
inline void store(double* to, Pack a) { *to = a; }
inline Pack add(Pack a, Pack b) { return a + b; }
inline Pack sub(Pack a, Pack b) { return a - b; }
inline Pack mul(Pack a, Pack b) { return a * b; }
inline Pack mul_add(Pack a, Pack b, Pack c) { return a * b + c; }
inline Pack lesser(Pack a, Pack b) { return a < b ? a : b; }
inline Pack greater(Pack a, Pack b) { return a > b ? a : b; }
inline Pack magnitude(Pack a) { return std::fabs(a); }
inline Pack where_equal(Pack a, Pack b, Pack value) { return a == b ? value : 0.0; }
inline double sum_of(Pack a) { return a; }
inline double least_of(Pack a) { return a; }
inline double most_of(Pack a) { return a; }
inline void prefetch(const char*) {}

// a * 2^k, where k is in the low bits of `power`.
inline Pack add_to_exponent(Pack a, Pack power) {
    std::uint64_t bits, shift;
    std::memcpy(&bits, &a, sizeof a);
    std::memcpy(&shift, &power, sizeof power);
    bits += shift << 52;
    std::memcpy(&a, &bits, sizeof a);
    return a;
}

#include "table_passes.hpp"

}  // namespace portable
}  // namespace table_simd

#if defined(__x86_64__) || defined(_M_X64)
#include <immintrin.h>

#include "cpu.hpp"

#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#elif defined(__GNUC__)
#pragma GCC push_options
#pragma GCC target("avx2,fma")
#endif

namespace table_simd::avx2 {

using Pack = __m256d;
constexpr Size WIDTH = 4;

inline Pack splat(double a) { return _mm256_set1_pd(a); }
inline Pack load(const double* from) { return _mm256_loadu_pd(from); }
inline void store(double* to, Pack a) { _mm256_storeu_pd(to, a); }
inline Pack add(Pack a, Pack b) { return _mm256_add_pd(a, b); }
inline Pack sub(Pack a, Pack b) { return _mm256_sub_pd(a, b); }
inline Pack mul(Pack a, Pack b) { return _mm256_mul_pd(a, b); }
inline Pack mul_add(Pack a, Pack b, Pack c) { return _mm256_fmadd_pd(a, b, c); }
inline Pack lesser(Pack a, Pack b) { return _mm256_min_pd(a, b); }
inline Pack greater(Pack a, Pack b) { return _mm256_max_pd(a, b); }
inline Pack magnitude(Pack a) { return _mm256_andnot_pd(splat(-0.0), a); }

inline Pack where_equal(Pack a, Pack b, Pack value) {
    return _mm256_and_pd(_mm256_cmp_pd(a, b, _CMP_EQ_OQ), value);
}

// Past the `left` entries that exist, the last one repeats.
inline Pack load_spaced(const double* from, Size step, Size left) {
    if (left >= WIDTH) return _mm256_setr_pd(from[0], from[step], from[2 * step], from[3 * step]);
    const double last = from[(left - 1) * step];
    return _mm256_setr_pd(from[0], left > 1 ? from[step] : last, last, last);
}

inline Pack load_some(const double* from, Size left) {
    return left >= WIDTH ? load(from) : load_spaced(from, 1, left);
}

template <Pack (*combine)(Pack, Pack)>
inline double fold(Pack a) {
    a = combine(a, _mm256_permute2f128_pd(a, a, 1));
    return _mm256_cvtsd_f64(combine(a, _mm256_permute_pd(a, 5)));
}

inline double sum_of(Pack a) { return fold<add>(a); }
inline double least_of(Pack a) { return fold<lesser>(a); }
inline double most_of(Pack a) { return fold<greater>(a); }
inline void prefetch(const char* line) { _mm_prefetch(line, _MM_HINT_T1); }

inline Pack add_to_exponent(Pack a, Pack power) {
    const __m256i shift = _mm256_slli_epi64(_mm256_castpd_si256(power), 52);
    return _mm256_castsi256_pd(_mm256_add_epi64(_mm256_castpd_si256(a), shift));
}

#include "table_passes.hpp"

}  // namespace table_simd::avx2

#if defined(__clang__)
#pragma clang attribute pop
#pragma clang attribute push(__attribute__((target("avx512f,fma"))), apply_to = function)
#elif defined(__GNUC__)
#pragma GCC target("avx512f")
#endif

namespace table_simd::avx512 {

using Pack = __m512d;
using avx2::prefetch;
constexpr Size WIDTH = 8;

inline Pack splat(double a) { return _mm512_set1_pd(a); }
inline Pack load(const double* from) { return _mm512_loadu_pd(from); }
inline void store(double* to, Pack a) { _mm512_storeu_pd(to, a); }
inline Pack add(Pack a, Pack b) { return _mm512_add_pd(a, b); }
inline Pack sub(Pack a, Pack b) { return _mm512_sub_pd(a, b); }
inline Pack mul(Pack a, Pack b) { return _mm512_mul_pd(a, b); }
inline Pack mul_add(Pack a, Pack b, Pack c) { return _mm512_fmadd_pd(a, b, c); }
inline Pack lesser(Pack a, Pack b) { return _mm512_min_pd(a, b); }
inline Pack greater(Pack a, Pack b) { return _mm512_max_pd(a, b); }
inline Pack magnitude(Pack a) { return _mm512_abs_pd(a); }
inline double sum_of(Pack a) { return _mm512_reduce_add_pd(a); }
inline double least_of(Pack a) { return _mm512_reduce_min_pd(a); }
inline double most_of(Pack a) { return _mm512_reduce_max_pd(a); }

inline Pack where_equal(Pack a, Pack b, Pack value) {
    return _mm512_maskz_mov_pd(_mm512_cmp_pd_mask(a, b, _CMP_EQ_OQ), value);
}

inline Pack load_spaced(const double* from, Size step, Size left) {
    const __m256d low = avx2::load_spaced(from, step, left);
    const __m256d high = left > 4 ? avx2::load_spaced(from + 4 * step, step, left - 4)
                                  : avx2::splat(from[(left - 1) * step]);
    return _mm512_insertf64x4(_mm512_castpd256_pd512(low), high, 1);
}

inline Pack load_some(const double* from, Size left) {
    if (left >= WIDTH) return load(from);
    return _mm512_mask_loadu_pd(splat(from[left - 1]), __mmask8((1 << left) - 1), from);
}

inline Pack add_to_exponent(Pack a, Pack power) {
    const __m512i shift = _mm512_slli_epi64(_mm512_castpd_si512(power), 52);
    return _mm512_castsi512_pd(_mm512_add_epi64(_mm512_castpd_si512(a), shift));
}

#include "table_passes.hpp"

}  // namespace table_simd::avx512

#if defined(__clang__)
#pragma clang attribute pop
#elif defined(__GNUC__)
#pragma GCC pop_options
#endif

namespace table_simd {

// The passes with the most doubles in a Pack, up to `widest`, that this processor can run.
inline const Passes* choose_passes(int widest) {
    const cpu::Features features = cpu::features();
    const bool has_avx2 = features.avx2 && features.fma;
    if (widest >= 8 && has_avx2 && features.avx512) return &avx512::PASSES;
    return widest >= 4 && has_avx2 ? &avx2::PASSES : &portable::PASSES;
}

}  // namespace table_simd

#else

namespace table_simd {
inline const Passes* choose_passes(int) { return &portable::PASSES; }
}  // namespace table_simd

#endif
