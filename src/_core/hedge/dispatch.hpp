// The passes of the bare kernels, and the choice among their compiled forms.
#pragma once

#include <algorithm>

#include "base/prefetch.hpp"
#include "base/simd.hpp"

namespace hedge {

using simd::Size;

// Weights are 2^600 * exp(max(x, -1000)). So even a prior of 5e-324 outweighs the floor,
// and no sum meets a subnormal number, each of which costs about 150 cycles.
constexpr double LEAST_EXPONENT = -1000.0;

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

// Experts in one pass. Their totals, weights and losses stay in the L1 cache.
constexpr Size BLOCK = 1024;

struct Passes {
    double (*weigh)(const double*, const double*, double, double, double*, Size, Ahead);
    void (*pay)(const double*, const double*, const double*, double*, Size, Tally*);
    void (*blend)(double*, double, const double*, double, Size);
    void (*decay)(const std::uint8_t*, Size, Size, double, double*, Size, double*, std::uint8_t*);
    bool (*mix_choices)(const double*, bool, const double*, Size, Size, double*);
    bool (*mix_chances)(const double*, const double*, Size, Size, double*);
    double (*charge_choices)(const double*, bool, Size, double, const double*, double*, Size);
    double (*charge_and_shrink)(const double*, bool, Size, double, double, const double*, double*,
                                const double*, double*, Size);
    double (*charge_chances)(const double*, Size, double, const double*, double*, Size);
};

}  // namespace hedge

#define FORMS_BY_REGISTER
#define FORMS_FILE "hedge/passes.hpp"
#define FORMS_NAMESPACE hedge_passes
#include "base/forms.hpp"

namespace hedge {

// The fastest passes whose registers hold at most `widest` doubles.
inline const Passes* choose_passes(int widest) {
    return FASTEST_FORM(PASSES, widest);
}

}  // namespace hedge
