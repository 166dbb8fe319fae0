// Oblivious trees on rows of bytes: all the nodes of a level share one cut. A block holds 32 such
// trees, one to a vector lane, so a row finds its 32 leaves by six look-ups and comparisons.
#pragma once

#include <algorithm>

#include "base/simd_bytes.hpp"

namespace oblivious {

using simd::Byte;
using simd::Size;

constexpr Size LANES = simd::BYTES;
constexpr Size DEPTH = 6;
constexpr Size LEAVES = 1 << DEPTH;
constexpr Size TRIED = 16;   // the slots among which one tree chooses
constexpr Size BINS = 32;    // of a slot, in a histogram
constexpr Size MOST_BAG = 8192;
constexpr Size BAG_STRIDE = MOST_BAG + 64;  // a power of two would put all slots in one cache set

// A row goes right at a level if its byte in that level's slot is above the cut.
struct Block {
    Byte slots[DEPTH][LANES];
    Byte cuts[DEPTH][LANES];
};

struct Tree {
    Byte slots[DEPTH];
    Byte cuts[DEPTH];
};

struct Leaf {
    float value;
    float step;  // what a slope of 1 adds to it
};

// Of the loss, with the slope's sign turned so that a score should follow it.
struct Sums {
    float slope;
    float curvature;
};

// Rows to fit on, by slot: byte `slot` of row i is codes[slot * rows + i].
struct Sample {
    const Byte* codes;
    Size rows;  // a multiple of LANES
};

// What is random in one tree.
struct Plan {
    Byte slots[TRIED];
    Byte offsets[TRIED];  // 0 to 7, by which its bins are shifted
    Size count;           // of the slots: TRIED, or half that
    Size given;           // the first levels, which take the first slots with these bins
    Byte bins[DEPTH];
    Size start, rows;     // its bag, which is a stretch of the sample
    float ridge;
    float least_gain;
};

struct Scratch {
    Sums histogram[LEAVES / 2 * BINS * TRIED];  // by node, bin and slot, summed up the bins
    Byte bins[TRIED][BAG_STRIDE];
    Byte nodes[MOST_BAG];
    std::uint16_t counted[MOST_BAG + 1];
};

// The leaves that one row reached, side by side.
struct Reached {
    Byte* places;
    float* values;
    float* steps;
};

struct Kernels {
    void (*reach)(const Block*, const Leaf*, Size trees, const Byte* row, Size slots, Reached);
    float (*total)(const float*, Size);
    void (*adjust)(Leaf*, Size trees, Reached, const Sums*, float scale, float* worth);
    void (*place)(const Tree*, Sample, Byte* places);
    void (*add_values)(const Leaf*, const Byte* places, Size rows, float* scores);
    void (*class_sums)(const float* scores, const float* hits, const float* weights, Size, Sums*);
    float (*target_sums)(const float* scores, const float* targets, Size, float huber, Sums*);
    void (*sum_leaves)(const Sums*, const Byte* places, Size rows, Sums* totals);
    Size (*grow)(Sample, const Sums*, const Plan*, Scratch*, Tree*, float* gains);
};

}  // namespace oblivious

#define FORMS_FILE "auto/oblivious_kernels.hpp"
#define FORMS_NAMESPACE oblivious_kernels
#include "base/forms.hpp"

namespace oblivious {

// The fastest kernels whose registers hold at most `widest` doubles. All give the same results.
inline const Kernels* choose_kernels(int widest) {
    return FASTEST_FORM(KERNELS, widest);
}

}  // namespace oblivious
