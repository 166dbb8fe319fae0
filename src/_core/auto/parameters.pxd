# The entries of Auto's table that compiled code reads. `stochad/lanes/auto_parameters.py` has
# their values, units and meanings, and checks them.

cdef struct Parameters:
    # Splits.
    Py_ssize_t split_rows
    double large_node_effort, extra_cuts, oblique_cuts, hinted_share, significance, second_credit
    double split_ridge, retry_growth
    # Forests.
    Py_ssize_t recent_trees, recent_rows, window_rows, window_cells, window_counts
    Py_ssize_t mature_rows, medium_rows, coarse_rows, leaf_extra_rows, memory
    double node_smoothing, trend_step, cusum_slack, cusum_limit, leaf_growth, importance_decay
    # Linear models.
    Py_ssize_t sample_period, reframe_period
    double clip, slot_prior, reframe_shift, reframe_stretch, class_prior, class_drift
    double restless_drift, precision_floor, probit_factor, target_prior, target_drift
    double restart_ratio, thin_direction
    # The additive model.
    Py_ssize_t additive_levels, additive_width, additive_columns
    double identity_prior, bin_prior
    # Words.
    double word_prior, target_word_prior, stem_value, pair_value, own_word_value, count_smoothing
    double count_scale
    # Boosted trees.
    Py_ssize_t blocks, boosted_first, sample_rows, bag_rows, boosted_narrow
    double boosted_growth, bag_share, boosted_rate, boosted_gain, boosted_huber, class_ridge
    double target_ridge, leaf_step, leaf_ridge, heir_share, inherited_share, worth_memory
    # Sleep.
    Py_ssize_t review_period, longest_nap
    double trial_memory, sleep_doubt, forest_price, additive_price, boosted_price, cheap_price
    double nap_ratio
    # The nearest rows, for classes.
    Py_ssize_t neighbour_rows, neighbour_least
    double neighbour_sure, neighbour_noise, neighbour_sharpness
    # Stacking, for classes.
    double steady_prior, steady_drift, full_prior, full_drift, first_full, switch_chance
    double least_curvature, prior_smoothing, trend_scale, least_evidence, most_row_weight
    # Stacking, for targets.
    Py_ssize_t late_memory
    double lead_step, longest_lead
    Py_ssize_t robust_memory, squared_memory
    double stack_prior, stack_drift, huber, tracked_error, robust_correction, squared_correction
    double outlier, wild_spans, offset_scale, offset_steps
    Py_ssize_t bias_memory
    # Quantiles.
    Py_ssize_t tracking_rounds
    double local_credit, atom_credit, tracking_delays
    # Bandits.
    double gamma_scale, optimism, local_optimism


cdef Parameters as_struct(dict table) except *
