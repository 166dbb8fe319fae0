// The compiled forms of the halfspace kernels. They are slow to build, so one module includes this.
#pragma once

#include <algorithm>
#include <cfloat>

#include "base/prefetch.hpp"
#include "base/simd.hpp"
#include "halfspace_kernels.hpp"

#define FORMS_FILE "pools/halfspace_passes.hpp"
#define FORMS_NAMESPACE halfspace_passes
#include "base/forms.hpp"

namespace halfspace {

// The fastest kernels whose registers hold at most `widest` doubles. All give the same results.
inline const Kernels* choose_kernels(Size width, Size classes, int widest) {
    const int form = classes > 2 ? 0 : width == 2 ? 2 : 1;
    return FASTEST_FORM(FORMS[form], widest);
}

}  // namespace halfspace
