// What this compiler can build, and what this processor and its operating system can run.
#pragma once

#if defined(__x86_64__) || defined(_M_X64)
#define CPU_X86
#endif

#ifdef _MSC_VER
#include <intrin.h>
#define INLINED __forceinline
#else
#define INLINED inline __attribute__((always_inline))
#endif

// Code between these two may use the instructions named, so it must first ask `widest_pack`.
#define PRAGMA(words) _Pragma(#words)
#if defined(__clang__)
#define BEGIN_TARGET(names) \
    PRAGMA(clang attribute push(__attribute__((target(names))), apply_to = function))
#define END_TARGET PRAGMA(clang attribute pop)
#elif defined(__GNUC__)
#define BEGIN_TARGET(names) PRAGMA(GCC push_options) PRAGMA(GCC target(names))
#define END_TARGET PRAGMA(GCC pop_options)
#else
#define BEGIN_TARGET(names)
#define END_TARGET
#endif

namespace cpu {

// The most doubles in a register that the kernels can use here: 8, 4, 2 or 1.
inline int widest_pack() {
#if defined(CPU_X86) && defined(_MSC_VER)
    int basic[4], extended[4];
    __cpuid(basic, 1);
    __cpuidex(extended, 7, 0);
    const auto saved = basic[2] & 1 << 27 ? _xgetbv(0) : 0;  // registers kept across a switch
    if ((saved & 0x06) == 0x06 && extended[1] & 1 << 5 && basic[2] & 1 << 12) {
        return (saved & 0xE6) == 0xE6 && extended[1] & 1 << 16 ? 8 : 4;
    }
#elif defined(CPU_X86)
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        return __builtin_cpu_supports("avx512f") ? 8 : 4;
    }
#endif
#ifdef __GNUC__
    return 2;
#else
    return 1;
#endif
}

// Of four forms of a kernel, the one for the widest registers that are both allowed and here.
template <typename Form>
Form fastest(int allowed, Form plain, Form two, Form four, Form eight) {
    const int widest = allowed < widest_pack() ? allowed : widest_pack();
    if (widest >= 8) return eight;
    if (widest >= 4) return four;
    return widest >= 2 ? two : plain;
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

}  // namespace cpu
