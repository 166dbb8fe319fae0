// Compiles one file of kernels for each instruction set. Define two macros, and then include this:
//   FORMS_FILE       the file, as a path in quotes from src/_core
//   FORMS_NAMESPACE  where its names go, inside each set's own namespace
// With FORMS_BY_REGISTER a pack is one register, of up to 512 bits. Otherwise it always holds four
// doubles, so that every form gives the same results.
//
// It also defines FASTEST_FORM(name, widest): the address of `name` in the fastest form that this
// processor can run, and whose registers hold at most `widest` doubles.

#include "base/simd.hpp"

#ifdef FORMS_BY_REGISTER
#define FORMS_PLAIN scalar
#define FORMS_128 register128
#else
#define FORMS_PLAIN portable
#define FORMS_128 vector128
#endif

namespace simd::FORMS_PLAIN::FORMS_NAMESPACE {
#include FORMS_FILE
}

#ifdef __GNUC__
namespace simd::FORMS_128::FORMS_NAMESPACE {
#include FORMS_FILE
}
#else
#undef FORMS_128
#define FORMS_128 FORMS_PLAIN
#endif

#ifdef CPU_X86
#define FORMS_256 avx2
BEGIN_TARGET("avx2,fma")
namespace simd::avx2::FORMS_NAMESPACE {
#include FORMS_FILE
}
END_TARGET
#else
#define FORMS_256 FORMS_128
#endif

#if defined(CPU_X86) && defined(FORMS_BY_REGISTER)
#define FORMS_512 avx512
BEGIN_TARGET("avx512f,avx2,fma")
namespace simd::avx512::FORMS_NAMESPACE {
#include FORMS_FILE
}
END_TARGET
#else
#define FORMS_512 FORMS_256
#endif

#define FASTEST_FORM(name, widest)                                                   \
    cpu::fastest(widest, &simd::FORMS_PLAIN::FORMS_NAMESPACE::name,                  \
                 &simd::FORMS_128::FORMS_NAMESPACE::name,                            \
                 &simd::FORMS_256::FORMS_NAMESPACE::name,                            \
                 &simd::FORMS_512::FORMS_NAMESPACE::name)
