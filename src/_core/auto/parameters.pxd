# The entries of Auto's table that compiled code reads. `stochad/lanes/auto_parameters.py` has
# their values, units and meanings, and checks them.

cdef struct Parameters:
    Py_ssize_t split_rows, class_trees, target_trees, spread_trees, action_trees, recent_trees
    Py_ssize_t recent_rows, window_rows, window_cells, window_counts, mature_rows, medium_rows
    Py_ssize_t coarse_rows, leaf_extra_rows, memory, sample_period, reframe_period
    Py_ssize_t robust_memory, squared_memory
    double large_node_effort, extra_cuts, oblique_cuts, hinted_share, significance
    double second_credit, split_ridge, retry_growth, node_smoothing, trend_step, cusum_slack
    double cusum_limit, leaf_growth, importance_decay, clip, slot_prior, reframe_shift
    double reframe_stretch, class_prior, class_drift, restless_drift, precision_floor
    double probit_factor, target_prior, target_drift, restart_ratio, steady_prior
    double steady_drift, full_prior, full_drift, first_fine, first_medium, first_linear
    double first_full, switch_chance, least_curvature, prior_smoothing, trend_scale
    double least_evidence, most_row_weight, stack_prior, stack_drift, huber
    double tracked_error, robust_correction, squared_correction, outlier, offset_scale
    double offset_steps, gamma_scale, optimism
    Py_ssize_t neighbour_rows, neighbour_least
    double neighbour_sharpness, neighbour_sure, neighbour_noise, first_neighbours
    Py_ssize_t additive_levels, additive_width, additive_weights, additive_columns, word_weights
    double thin_direction, wild_spans, identity_prior, bin_prior, word_prior, target_word_prior
    double stem_value, pair_value, count_smoothing, count_scale
    Py_ssize_t blocks, boosted_first, boosted_narrow, sample_rows, bag_rows
    double boosted_growth, boosted_rate, boosted_gain, boosted_huber, bag_share, class_ridge
    double target_ridge, leaf_step, leaf_ridge, heir_share, inherited_share, worth_memory
    Py_ssize_t review_period, longest_nap
    double trial_memory, sleep_doubt, nap_ratio, forest_price, additive_price, boosted_price
    double cheap_price
    double first_additive, first_words, first_counts, first_boosted, first_added
    double first_by_words, first_by_boosting, own_word_value


cdef Parameters as_struct(dict table) except *
