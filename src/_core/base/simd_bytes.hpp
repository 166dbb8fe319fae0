// Packs of 32 bytes, with the same operations and results in three of simd.hpp's namespaces.
#pragma once

#include "simd.hpp"

#if defined(__aarch64__) && defined(__GNUC__)
#include <arm_neon.h>
#endif

namespace simd {

using Byte = std::uint8_t;
constexpr Size BYTES = 32;

namespace portable {

struct Bytes {
    Byte lane[BYTES];
};

template <typename Rule>
INLINED Bytes each_lane(Rule rule) {
    Bytes result;
    for (Size i = 0; i < BYTES; ++i) result.lane[i] = Byte(rule(i));
    return result;
}

INLINED Bytes splat_byte(Byte a) { return each_lane([=](Size) { return a; }); }
INLINED Bytes load_bytes(const Byte* from) { return each_lane([=](Size i) { return from[i]; }); }
INLINED void store_bytes(Byte* to, Bytes a) { std::memcpy(to, a.lane, BYTES); }

// Twice `path`, plus 1 where `value` is above `cut`: one step down a tree.
INLINED Bytes step_down(Bytes path, Bytes value, Bytes cut) {
    return each_lane([&](Size i) { return 2 * path.lane[i] + (value.lane[i] > cut.lane[i]); });
}

// table[place] in each lane. The places are below `size`, and the table is padded to 16s.
INLINED Bytes look_up(const Byte* table, Size, Bytes places) {
    return each_lane([&](Size i) { return table[places.lane[i]]; });
}

}  // namespace portable

#ifdef __GNUC__
namespace vector128 {

using Sixteen = Byte __attribute__((vector_size(16)));

struct Bytes {
    Sixteen low, high;
};

INLINED Bytes splat_byte(Byte a) { return {Sixteen{} + a, Sixteen{} + a}; }
INLINED void store_bytes(Byte* to, Bytes a) { std::memcpy(to, &a, BYTES); }

INLINED Bytes load_bytes(const Byte* from) {
    Bytes a;
    std::memcpy(&a, from, BYTES);
    return a;
}

INLINED Bytes step_down(Bytes path, Bytes value, Bytes cut) {
    return {path.low + path.low - Sixteen(value.low > cut.low),
            path.high + path.high - Sixteen(value.high > cut.high)};
}

INLINED Sixteen look_up(const Byte* table, Size size, Sixteen places) {
    Sixteen found{};
#ifdef __aarch64__
    for (Size start = 0; start < size; start += 16) {
        found |= Sixteen(vqtbl1q_u8(vld1q_u8(table + start), uint8x16_t(places - Byte(start))));
    }
#else
    // SSE2 has no shuffle of bytes.
    static_cast<void>(size);
    for (int i = 0; i < 16; ++i) found[i] = table[places[i]];
#endif
    return found;
}

INLINED Bytes look_up(const Byte* table, Size size, Bytes places) {
    return {look_up(table, size, places.low), look_up(table, size, places.high)};
}

}  // namespace vector128
#endif

}  // namespace simd

#ifdef CPU_X86
BEGIN_TARGET("avx2,fma")
namespace simd::avx2 {

using Bytes = __m256i;

INLINED Bytes splat_byte(Byte a) { return _mm256_set1_epi8(char(a)); }
INLINED Bytes load_bytes(const Byte* from) { return _mm256_loadu_si256((const Bytes*)from); }
INLINED void store_bytes(Byte* to, Bytes a) { _mm256_storeu_si256((Bytes*)to, a); }

INLINED Bytes step_down(Bytes path, Bytes value, Bytes cut) {
    const Bytes sign = splat_byte(0x80);  // the comparison is of signed bytes
    const Bytes above = _mm256_cmpgt_epi8(_mm256_xor_si256(value, sign), _mm256_xor_si256(cut, sign));
    return _mm256_sub_epi8(_mm256_add_epi8(path, path), above);
}

INLINED Bytes look_up(const Byte* table, Size size, Bytes places) {
    Bytes found = _mm256_setzero_si256();
    for (Size start = 0; start < size; start += 16) {
        const Bytes part = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i*)(table + start)));
        // A place outside this part gets its top bit set, for which the shuffle gives 0.
        const Bytes within = _mm256_adds_epu8(places, splat_byte(0x70));
        found = _mm256_or_si256(found, _mm256_shuffle_epi8(part, within));
        places = _mm256_sub_epi8(places, splat_byte(16));
    }
    return found;
}

}  // namespace simd::avx2
END_TARGET
#endif
