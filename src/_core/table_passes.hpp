// Passes over n experts, included by table_simd.hpp once for each kind of Pack.
// The user's rows end at n. The kernels' own arrays are padded to whole Packs,
// with infinite totals, so a padded expert has a negligible weight and never leads.

// 2^600 exp(x), as 2^(600 + k) exp(r) with |r| <= ln(2)/2. The series is good to 2e-16 there.
inline Pack scaled_exp(Pack x) {
    const Pack rounder = splat(0x1.8p52 + 600);
    const Pack rounded = mul_add(x, splat(1.4426950408889634), rounder);
    const Pack k = sub(rounded, rounder);
    const Pack coarse = mul_add(k, splat(-6.93147180369123816490e-01), x);
    const Pack r = mul_add(k, splat(-1.90821492927058770002e-10), coarse);
    const Pack square = mul(r, r);
    Pack even = mul_add(splat(1.0 / 479001600), square, splat(1.0 / 3628800));
    Pack odd = mul_add(splat(1.0 / 39916800), square, splat(1.0 / 362880));
    even = mul_add(even, square, splat(1.0 / 40320));
    odd = mul_add(odd, square, splat(1.0 / 5040));
    even = mul_add(even, square, splat(1.0 / 720));
    odd = mul_add(odd, square, splat(1.0 / 120));
    even = mul_add(even, square, splat(1.0 / 24));
    odd = mul_add(odd, square, splat(1.0 / 6));
    even = mul_add(even, square, splat(0.5));
    odd = mul_add(odd, square, splat(1.0));
    return add_to_exponent(mul_add(odd, r, mul_add(even, square, splat(1.0))), rounded);
}

// weights = scale * 2^600 * exp(-eta * (totals - least)); a null scale is all ones. Gives their sum.
inline double weigh(const double* totals, const double* scale, double least, double eta,
                    double* weights, Size n, Ahead ahead) {
    Pack sum = splat(0.0);
    for (Size i = 0, fetched = 0; i < n; i += WIDTH) {
        for (; fetched < i * ahead.bytes_per_expert; fetched += 64) prefetch(ahead.start + fetched);
        const Pack exponent = mul(splat(eta), sub(splat(least), load(totals + i)));
        Pack weight = scaled_exp(greater(exponent, splat(LEAST_EXPONENT)));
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
        least = lesser(least, total);
        peak = greater(peak, magnitude(loss));
    }
    *tally = {tally->expected + sum_of(expected), least_of(least), most_of(peak)};
}

// weights = factor * weights + share * prior.
inline void blend(double* weights, double factor, const double* prior, double share, Size n) {
    for (Size i = 0; i < n; i += WIDTH) {
        const Pack returned = mul(splat(share), load(prior + i));
        store(weights + i, mul_add(splat(factor), load(weights + i), returned));
    }
}

// Adds each expert's weight to the mass of the action that it chose. False if one is no action.
inline bool mix_choices(const double* advice, const double* weights, Size n, Size actions,
                        double* mass) {
    if (WIDTH == 1 || actions > MOST_MATCHED_ACTIONS) {
        for (Size i = 0; i < n; ++i) {
            if (!(advice[i] >= 0 && advice[i] < actions)) return false;
            const Size action = static_cast<Size>(advice[i]);
            if (action != advice[i]) return false;
            mass[action] += weights[i];
        }
        return true;
    }
    Pack matches = splat(0.0);
    for (Size action = 0; action < actions; action += 2) {
        const bool pair = action + 1 < actions;
        const Pack first = splat(double(action)), second = splat(pair ? action + 1.0 : NAN);
        Pack first_mass = splat(0.0), second_mass = splat(0.0);
        for (Size i = 0; i < n; i += WIDTH) {
            const Pack choice = load_some(advice + i, n - i), weight = load(weights + i);
            first_mass = add(first_mass, where_equal(choice, first, weight));
            second_mass = add(second_mass, where_equal(choice, second, weight));
            matches = add(matches, add(where_equal(choice, first, splat(1.0)),
                                       where_equal(choice, second, splat(1.0))));
        }
        mass[action] += sum_of(first_mass);
        if (pair) mass[action + 1] += sum_of(second_mass);
    }
    return sum_of(matches) == (n + WIDTH - 1) / WIDTH * WIDTH;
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
                lowest = lesser(lowest, chance);
                missing[k] = sub(action ? missing[k] : splat(1.0), chance);
            }
            mass[action] += sum_of(sum);
        }
        for (Size k = 0; k * WIDTH < count; ++k) error = greater(error, magnitude(missing[k]));
    }
    return least_of(lowest) >= 0 && most_of(error) <= 1e-4;
}

// Experts that chose `action` pay `cost`. Gives the least new total.
inline double charge_choices(const double* advice, Size action, double cost, const double* before,
                             double* after, Size n) {
    Pack least = splat(INFINITY);
    for (Size i = 0; i < n; i += WIDTH) {
        const Pack choice = load_some(advice + i, n - i);
        const Pack total =
            add(load(before + i), where_equal(choice, splat(double(action)), splat(cost)));
        store(after + i, total);
        least = lesser(least, total);
    }
    return least_of(least);
}

// Each expert pays `cost` times its entry in a column of advice. Gives the least new total.
inline double charge_chances(const double* column, Size actions, double cost, const double* before,
                             double* after, Size n) {
    Pack least = splat(INFINITY);
    for (Size i = 0; i < n; i += WIDTH) {
        const Pack chance = load_spaced(column + i * actions, actions, n - i);
        const Pack total = add(load(before + i), mul(chance, splat(cost)));
        store(after + i, total);
        least = lesser(least, total);
    }
    return least_of(least);
}

constexpr Passes PASSES{
    weigh, pay, blend, mix_choices, mix_chances, charge_choices, charge_chances};
