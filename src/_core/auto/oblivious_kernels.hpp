// Included by oblivious.hpp in each instruction set's namespace. Loops over floats are left to the
// compiler to vectorise. It may not reorder a sum, so every instruction set gives the same bits.

using namespace oblivious;

constexpr Size PARTS = 8;  // of a sum, which are added side by side

INLINED float at_most(float a, float limit) { return a < limit ? a : limit; }
INLINED float at_least(float a, float limit) { return a > limit ? a : limit; }

INLINED float sum_of_parts(const float* parts) {
    return ((parts[0] + parts[4]) + (parts[1] + parts[5])) +
           ((parts[2] + parts[6]) + (parts[3] + parts[7]));
}

inline float total(const float* values, Size count) {
    float parts[PARTS] = {};
    for (Size start = 0; start < count; start += PARTS) {
        for (Size part = 0; part < PARTS; ++part) parts[part] += values[start + part];
    }
    return sum_of_parts(parts);
}

inline void reach(
    const Block* blocks, const Leaf* leaves, Size trees, const Byte* row, Size slots, Reached out
) {
    for (Size block = 0; block < trees / LANES; ++block) {
        Bytes path = splat_byte(0);
        for (Size level = 0; level < DEPTH; ++level) {
            const Bytes cells = look_up(row, slots, load_bytes(blocks[block].slots[level]));
            path = step_down(path, cells, load_bytes(blocks[block].cuts[level]));
        }
        store_bytes(out.places + block * LANES, path);
    }
    for (Size tree = 0; tree < trees; ++tree) {
        const Leaf leaf = leaves[tree * LEAVES + out.places[tree]];
        out.values[tree] = leaf.value;
        out.steps[tree] = leaf.step;
    }
}

// A Newton step on each tree's leaf. `worth` gains the loss that the tree saved on this row.
inline void adjust(
    Leaf* leaves, Size trees, Reached row, const Sums* sums, float scale, float* worth
) {
    for (Size start = 0; start < trees; start += LANES) {
        Leaf moved[LANES];
        float saved[LANES];
        for (Size lane = 0; lane < LANES; ++lane) {
            const float value = row.values[start + lane], step = row.steps[start + lane];
            const Sums sum = sums[start + lane];
            saved[lane] = value * (sum.slope + 0.5f * sum.curvature * value);
            moved[lane].value = value + step * sum.slope;
            moved[lane].step = step - step * at_most(step * sum.curvature * scale, 0.5f);
        }
        for (Size lane = 0; lane < LANES; ++lane) worth[start + lane] += saved[lane];
        for (Size lane = 0; lane < LANES; ++lane) {
            leaves[(start + lane) * LEAVES + row.places[start + lane]] = moved[lane];
        }
    }
}

inline void place(const Tree* tree, Sample sample, Byte* places) {
    const Tree own = *tree;
    for (Size start = 0; start < sample.rows; start += LANES) {
        Bytes path = splat_byte(0);
        for (Size level = 0; level < DEPTH; ++level) {
            const Bytes cells = load_bytes(sample.codes + own.slots[level] * sample.rows + start);
            path = step_down(path, cells, splat_byte(own.cuts[level]));
        }
        store_bytes(places + start, path);
    }
}

inline void add_values(const Leaf* leaves, const Byte* places, Size rows, float* scores) {
    float values[LEAVES];
    for (Size leaf = 0; leaf < LEAVES; ++leaf) values[leaf] = leaves[leaf].value;
    for (Size start = 0; start < rows; start += LANES) {
        float found[LANES];
        for (Size lane = 0; lane < LANES; ++lane) found[lane] = values[places[start + lane]];
        for (Size lane = 0; lane < LANES; ++lane) scores[start + lane] += found[lane];
    }
}

// exp(x) for x within 16 of 0, as (1 + y + y^2/2 + y^3/6)^64 with y = x/64: good to 1% at the ends.
INLINED float rough_exp(float x) {
    const float y = x * (1.0f / 64);
    float power = 1 + y * (1 + y * (0.5f + y * (1.0f / 6)));
    for (int squaring = 0; squaring < 6; ++squaring) power *= power;
    return power;
}

inline void class_sums(
    const float* scores, const float* hits, const float* weights, Size rows, Sums* sums
) {
    for (Size start = 0; start < rows; start += LANES) {
        float bounded[LANES];
        for (Size i = 0; i < LANES; ++i) bounded[i] = at_most(at_least(scores[start + i], -16), 16);
        for (Size i = 0; i < LANES; ++i) {
            const float chance = 1 / (1 + rough_exp(-bounded[i])), weight = weights[start + i];
            sums[start + i] = {weight * (hits[start + i] - chance), weight * chance * (1 - chance)};
        }
    }
}

// Misses are cut off at `huber` times their mean size. Returns that limit.
inline float target_sums(
    const float* scores, const float* targets, Size rows, float huber, Sums* sums
) {
    float parts[PARTS] = {};
    for (Size start = 0; start < rows; start += PARTS) {
        for (Size part = 0; part < PARTS; ++part) {
            parts[part] += std::fabs(targets[start + part] - scores[start + part]);
        }
    }
    const float limit = huber * sum_of_parts(parts) / float(rows);
    for (Size row = 0; row < rows; ++row) {
        sums[row] = {at_most(at_least(targets[row] - scores[row], -limit), limit), 1};
    }
    return limit;
}

INLINED void add_to_sums(Sums& total, Sums part) {
    total = {total.slope + part.slope, total.curvature + part.curvature};
}

inline void sum_leaves(const Sums* sums, const Byte* places, Size rows, Sums* totals) {
    // With several banks, a crowded leaf need not wait for its last sum.
    Sums banks[4][LEAVES] = {};
    for (Size row = 0; row < rows; row += 4) {
        for (Size bank = 0; bank < 4; ++bank) {
            add_to_sums(banks[bank][places[row + bank]], sums[row + bank]);
        }
    }
    for (Size leaf = 0; leaf < LEAVES; ++leaf) {
        totals[leaf] = banks[0][leaf];
        for (Size bank = 1; bank < 4; ++bank) add_to_sums(totals[leaf], banks[bank][leaf]);
    }
}

// Count the first `rows` of `scratch.counted` into `nodes` tables from `first` on.
template <Size SLOTS>
INLINED void count_rows(Scratch& scratch, const Sums* sums, Size rows, Size first, Size nodes) {
    constexpr Size TABLE = BINS * SLOTS;
    Sums* tables = scratch.histogram + first * TABLE;
    std::memset(tables, 0, nodes * TABLE * sizeof(Sums));
    for (Size index = 0; index < rows; ++index) {
        const Size row = scratch.counted[index];
        const Sums sum = sums[row];
        Sums* table = tables + scratch.nodes[row] * TABLE;
        for (Size slot = 0; slot < SLOTS; ++slot) {
            add_to_sums(table[scratch.bins[slot][row] * SLOTS + slot], sum);
        }
    }
    for (Size node = 0; node < nodes; ++node) {
        Sums* table = tables + node * TABLE;
        for (Size cell = SLOTS; cell < TABLE; ++cell) add_to_sums(table[cell], table[cell - SLOTS]);
    }
}

// The cell, by bin and slot, of the cut that most lowers the loss over all the nodes.
template <Size SLOTS>
INLINED Size best_cut(const Sums* histogram, Size nodes, float ridge, float& gain) {
    constexpr Size TABLE = BINS * SLOTS, CUTS = TABLE - SLOTS;
    float gains[CUTS] = {};
    for (Size node = 0; node < nodes; ++node) {
        const Sums* table = histogram + node * TABLE;
        const Sums whole = table[TABLE - 1];
        if (whole.curvature < 1e-4f * ridge && std::fabs(whole.slope) < 1e-4f * ridge) continue;
        const float unsplit = whole.slope * whole.slope / (whole.curvature + ridge);
        for (Size cell = 0; cell < CUTS; ++cell) {
            const float left = table[cell].slope, right = whole.slope - left;
            const float below = std::fabs(table[cell].curvature) + ridge;
            const float above = std::fabs(whole.curvature - table[cell].curvature) + ridge;
            gains[cell] += (left * left * above + right * right * below) / (below * above) - unsplit;
        }
    }
    Size best = 0;
    gain = gains[0];
    for (Size cell = 1; cell < CUTS; ++cell) {
        if (gains[cell] > gain) gain = gains[best = cell];
    }
    return best;
}

// Split each node's table by a cut. Only the smaller side is counted, and the other is what is left.
template <Size SLOTS>
INLINED void split_tables(Scratch& scratch, const Sums* sums, Size rows, Size nodes, Size cell) {
    constexpr Size TABLE = BINS * SLOTS;
    const Byte* bins = scratch.bins[cell % SLOTS];
    const Byte cut = Byte(cell / SLOTS);
    int above = 0;
    for (Size row = 0; row < rows; ++row) above += bins[row] > cut;
    const bool counts_above = 2 * above < rows;
    Size counted = 0;
    for (Size row = 0; row < rows; ++row) {
        scratch.counted[counted] = std::uint16_t(row);
        counted += (bins[row] > cut) == counts_above;
    }
    count_rows<SLOTS>(scratch, sums, counted, nodes, nodes);
    Sums* tables = scratch.histogram;
    for (Size index = 0; index < nodes * TABLE; ++index) {
        const Sums part = tables[nodes * TABLE + index];
        add_to_sums(tables[index], {-part.slope, -part.curvature});
    }
    const Byte if_above = counts_above ? Byte(nodes) : 0, if_below = Byte(nodes - if_above);
    for (Size row = 0; row < rows; ++row) scratch.nodes[row] += bins[row] > cut ? if_above : if_below;
}

template <Size SLOTS>
INLINED Size grow_among(
    Sample sample, const Sums* sums, const Plan plan, Scratch& scratch, Tree& tree, float* gains
) {
    for (Size slot = 0; slot < SLOTS; ++slot) {
        const Byte* codes = sample.codes + plan.slots[slot] * sample.rows + plan.start;
        const Byte offset = plan.offsets[slot], highest = Byte(255 - offset);
        Byte* bins = scratch.bins[slot];
        for (Size row = 0; row < plan.rows; ++row) {
            bins[row] = Byte((codes[row] < highest ? codes[row] : highest) + offset) >> 3;
        }
    }
    for (Size row = 0; row < plan.rows; ++row) scratch.counted[row] = std::uint16_t(row);
    std::memset(scratch.nodes, 0, plan.rows);
    count_rows<SLOTS>(scratch, sums, plan.rows, 0, 1);
    for (Size level = 0; level < DEPTH; ++level) {
        const Size nodes = Size(1) << level;
        Size cell = plan.bins[level] * SLOTS + level;
        gains[level] = 0;
        if (level >= plan.given) {
            cell = best_cut<SLOTS>(scratch.histogram, nodes, plan.ridge, gains[level]);
            if (!(gains[level] > plan.least_gain)) return level;
        }
        tree.slots[level] = plan.slots[cell % SLOTS];
        tree.cuts[level] = Byte(8 * (cell / SLOTS) + 7 - plan.offsets[cell % SLOTS]);
        if (level + 1 < DEPTH) split_tables<SLOTS>(scratch, sums, plan.rows, nodes, cell);
    }
    return DEPTH;
}

// Choose a tree's cuts a level at a time. Returns how many gain enough; the rest send no row right.
inline Size grow(
    Sample sample, const Sums* sums, const Plan* plan, Scratch* scratch, Tree* tree, float* gains
) {
    std::memset(tree->slots, 0, DEPTH);
    std::memset(tree->cuts, 255, DEPTH);
    sums += plan->start;
    if (plan->count == TRIED) return grow_among<TRIED>(sample, sums, *plan, *scratch, *tree, gains);
    return grow_among<TRIED / 2>(sample, sums, *plan, *scratch, *tree, gains);
}

inline constexpr Kernels KERNELS = {
    reach, total, adjust, place, add_values, class_sums, target_sums, sum_leaves, grow};
