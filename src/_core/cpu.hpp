// What this x86-64 processor and its operating system can run.
#pragma once

#ifdef _MSC_VER
#include <immintrin.h>
#include <intrin.h>
#endif

namespace cpu {

struct Features {
    bool avx2, fma, avx512;
};

inline Features features() {
#ifdef _MSC_VER
    int basic[4], extended[4];
    __cpuid(basic, 1);
    __cpuidex(extended, 7, 0);
    const auto saved = basic[2] & 1 << 27 ? _xgetbv(0) : 0;  // registers kept across a switch
    const bool wide = (saved & 0x06) == 0x06, widest = (saved & 0xE6) == 0xE6;
    return {wide && extended[1] & 1 << 5, wide && basic[2] & 1 << 12, widest && extended[1] & 1 << 16};
#else
    return {
        __builtin_cpu_supports("avx2") != 0,
        __builtin_cpu_supports("fma") != 0,
        __builtin_cpu_supports("avx512f") != 0,
    };
#endif
}

}  // namespace cpu
