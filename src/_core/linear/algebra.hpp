// Dense algebra for linear models, and the choice among its compiled forms.
//
// Sizes are multiples of 4. A matrix is symmetric and block-diagonal: each of its `size` rows holds
// the `block` entries of its own block, and the last block may be smaller.
#pragma once

#include <algorithm>

#include "base/simd.hpp"

namespace linear {

using simd::Size;

struct Algebra {
    double (*dot)(const double*, const double*, Size);
    void (*add_scaled)(double*, double, const double*, Size);
    void (*multiply)(const double*, Size, Size, const double*, double*);
    void (*add_outer)(double*, Size, Size, const double*, double);
};

}  // namespace linear

#define FORMS_FILE "linear/algebra_passes.hpp"
#define FORMS_NAMESPACE linear_passes
#include "base/forms.hpp"

namespace linear {

// The fastest form whose registers hold at most `widest` doubles. All give the same results.
inline const Algebra* choose_algebra(int widest) {
    return FASTEST_FORM(ALGEBRA, widest);
}

}  // namespace linear
