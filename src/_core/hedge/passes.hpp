// Passes over n experts, included by dispatch.hpp once for each kind of Pack.
// The user's rows end at n. The kernels' own arrays are padded to whole Packs,
// with infinite totals, so a padded expert has a negligible weight and never leads.

using namespace ::hedge;

// weights = scale * 2^600 * exp(-eta * (totals - least)); a null scale is all ones. Gives their sum.
inline double weigh(const double* totals, const double* scale, double least, double eta,
                    double* weights, Size n, Ahead ahead) {
    Pack sum = splat(0.0);
    for (Size i = 0, fetched = 0; i < n; i += WIDTH) {
        for (; WIDTH > 1 && fetched < i * ahead.bytes_per_expert; fetched += 64) {
            cpu::prefetch<false>(ahead.start + fetched);
        }
        const Pack exponent = mul(splat(eta), sub(splat(least), load(totals + i)));
        Pack weight = scaled_exp<600, true>(max(exponent, splat(LEAST_EXPONENT)));
        if (scale) weight = mul(weight, load(scale + i));
        store(weights + i, weight);
        sum = add(sum, weight);
    }
    return sum_of(sum);
}

// after = before + losses. A loss that is not finite leaves `tally->expected` not finite.
inline void pay(const double* losses, const double* weights, const double* before, double* after,
                Size n, Tally* tally) {
    Pack expected = splat(0.0), least = splat(tally->least), peak = splat(tally->peak);
    for (Size i = 0; i < n; i += WIDTH) {
        const Pack loss = load_some(losses + i, n - i);
        const Pack total = add(load(before + i), loss);
        store(after + i, total);
        expected = mul_add(load(weights + i), loss, expected);
        least = min(least, total);
        peak = max(peak, abs(loss));
    }
    *tally = {tally->expected + sum_of(expected), min_of(least), max_of(peak)};
}

// weights = factor * weights + share * prior.
inline void blend(double* weights, double factor, const double* prior, double share, Size n) {
    for (Size i = 0; i < n; i += WIDTH) {
        const Pack returned = mul(splat(share), load(prior + i));
        store(weights + i, mul_add(splat(factor), load(weights + i), returned));
    }
}

// Plays ROUNDS rows of 0/1 losses, `step` bytes apart, by multiplying weights by 1 + `change`.
// Adds each round's weighted loss to `lost`, and each expert's losses to `counts`. It reads on to
// a whole Pack, whose weights must be 0.
template <int ROUNDS>
INLINED void decay_rows(const std::uint8_t* flags, Size step, double change, double* weights,
                        Size n, double* lost, std::uint8_t* __restrict counts) {
    // An expert's record has a bit for each round, so that it is widened only once.
    std::uint8_t records[BLOCK];
    for (Size i = 0; i < (n + 15) / 16 * 16; ++i) {
        std::uint8_t record = 0, wrongs = 0;
        for (int row = ROUNDS - 1; row >= 0; --row) {
            const std::uint8_t wrong = flags[row * step + i] != 0;
            record = 2 * record + wrong;
            wrongs += wrong;
        }
        records[i] = record;
        counts[i] += wrongs;
    }
    const Pack factor = splat(1 + change);
    Pack sums[ROUNDS];
    for (int row = 0; row < ROUNDS; ++row) sums[row] = splat(0.0);
    for (Size i = 0; i < n; i += WIDTH) {
        // The processor does not foresee so many short rows, so the next are fetched by hand.
        cpu::prefetch(flags + (ROUNDS + size_t(i) / 8 % ROUNDS) * step + (i & ~63));
        const Pack record = load_widened(records + i);
        Pack weight = load(weights + i);
        for (int row = 0; row < ROUNDS; ++row) {
            sums[row] = if_bit(record, row, add(sums[row], weight), sums[row]);
            weight = if_bit(record, row, mul(weight, factor), weight);
        }
        store(weights + i, weight);
    }
    for (int row = 0; row < ROUNDS; ++row) lost[row] += sum_of(sums[row]);
}

// The same for any number of rounds under 256, and at most BLOCK experts.
inline void decay(const std::uint8_t* flags, Size step, Size rounds, double change, double* weights,
                  Size n, double* lost, std::uint8_t* __restrict counts) {
    Size row = 0;
    for (; row + 4 <= rounds; row += 4) {
        decay_rows<4>(flags + row * step, step, change, weights, n, lost + row, counts);
    }
    for (; row < rounds; ++row) {
        decay_rows<1>(flags + row * step, step, change, weights, n, lost + row, counts);
    }
}

// With `integers`, advice holds 64-bit integers, which adding an exponent turns into 2^52 + k.
INLINED Pack load_choices(const double* advice, Size left, bool integers) {
    const Pack raw = load_some(advice, left);
    return integers ? add_to_exponent(raw, splat(0x1p52 + 0x433)) : raw;
}

template <Size ACTIONS>
INLINED bool mix_few_choices(const double* advice, bool integers, const double* weights, Size n,
                             Size actions, double* mass) {
    const double zero = integers ? 0x1p52 : 0.0;
    Pack sums[ACTIONS], errors = splat(0.0);
    for (Size action = 0; action < ACTIONS; ++action) sums[action] = splat(0.0);
    for (Size i = 0; i < n; i += WIDTH) {
        const Pack choice = sub(load_choices(advice + i, n - i, integers), splat(zero));
        const Pack weight = load(weights + i);
        for (Size action = 0; action < ACTIONS; ++action) {
            sums[action] = add(sums[action], where_equal(choice, splat(double(action)), weight));
        }
        const Pack within = min(max(choice, splat(0.0)), splat(actions - 1.0));
        const Pack whole = sub(add(within, splat(0x1p52)), splat(0x1p52));
        errors = add(errors, abs(sub(choice, whole)));
    }
    for (Size action = 0; action < std::min(ACTIONS, actions); ++action) {
        mass[action] += sum_of(sums[action]);
    }
    return sum_of(errors) == 0;
}

// Adds each expert's weight to the mass of the action that it chose. False if one is no action.
inline bool mix_choices(const double* advice, bool integers, const double* weights, Size n,
                        Size actions, double* mass) {
    if (WIDTH > 1 && actions <= 8) {
        return actions <= 4 ? mix_few_choices<4>(advice, integers, weights, n, actions, mass)
                            : mix_few_choices<8>(advice, integers, weights, n, actions, mass);
    }
    for (Size i = 0; i < n; ++i) {
        std::int64_t action;
        std::memcpy(&action, advice + i, sizeof action);
        if (!integers) {
            if (!(advice[i] >= 0 && advice[i] < actions)) return false;
            action = static_cast<std::int64_t>(advice[i]);
            if (action != advice[i]) return false;
        }
        if (action < 0 || action >= actions) return false;
        mass[action] += weights[i];
    }
    return true;
}

// Adds the weighted rows of `advice` to `mass`. False, or NaN in `mass`, if one is no distribution.
inline bool mix_chances(const double* advice, const double* weights, Size n, Size actions,
                        double* mass) {
    constexpr Size TILE = 128;
    Pack lowest = splat(0.0), error = splat(0.0), missing[TILE / WIDTH];
    for (Size first = 0; first < n; first += TILE) {
        const Size count = std::min(TILE, n - first);
        for (Size action = 0; action < actions; ++action) {
            const double* column = advice + first * actions + action;
            Pack sum = splat(0.0);
            for (Size i = 0, k = 0; i < count; i += WIDTH, ++k) {
                const Pack chance = load_spaced(column + i * actions, actions, count - i);
                sum = mul_add(load(weights + first + i), chance, sum);
                lowest = min(lowest, chance);
                missing[k] = sub(action ? missing[k] : splat(1.0), chance);
            }
            mass[action] += sum_of(sum);
        }
        for (Size k = 0; k * WIDTH < count; ++k) error = max(error, abs(missing[k]));
    }
    return min_of(lowest) >= 0 && max_of(error) <= 1e-4;
}

// Experts that chose `action` pay `cost`. Gives the least new total.
inline double charge_choices(const double* advice, bool integers, Size action, double cost,
                             const double* before, double* after, Size n) {
    const Pack tried = splat(action + (integers ? 0x1p52 : 0.0));
    Pack least = splat(INFINITY);
    for (Size i = 0; i < n; i += WIDTH) {
        const Pack choice = load_choices(advice + i, n - i, integers);
        const Pack total = add(load(before + i), where_equal(choice, tried, splat(cost)));
        store(after + i, total);
        least = min(least, total);
    }
    return min_of(least);
}

// Each expert pays `cost` times its entry in a column of advice. Gives the least new total.
inline double charge_chances(const double* column, Size actions, double cost, const double* before,
                             double* after, Size n) {
    Pack least = splat(INFINITY);
    for (Size i = 0; i < n; i += WIDTH) {
        const Pack chance = load_spaced(column + i * actions, actions, n - i);
        const Pack total = add(load(before + i), mul(chance, splat(cost)));
        store(after + i, total);
        least = min(least, total);
    }
    return min_of(least);
}

// As `charge_choices`, and the weights of those same experts are multiplied by `factor`.
inline double charge_and_shrink(const double* advice, bool integers, Size action, double cost,
                                double factor, const double* totals, double* new_totals,
                                const double* weights, double* new_weights, Size n) {
    const Pack tried = splat(action + (integers ? 0x1p52 : 0.0));
    Pack least = splat(INFINITY);
    for (Size i = 0; i < n; i += WIDTH) {
        const Pack choice = load_choices(advice + i, n - i, integers), weight = load(weights + i);
        const Pack total = add(load(totals + i), where_equal(choice, tried, splat(cost)));
        const Pack hit = where_equal(choice, tried, weight);
        store(new_totals + i, total);
        store(new_weights + i, mul_add(hit, splat(factor), sub(weight, hit)));
        least = min(least, total);
    }
    return min_of(least);
}

constexpr Passes PASSES{
    weigh, pay, blend, decay, mix_choices, mix_chances, charge_choices, charge_and_shrink,
    charge_chances};
