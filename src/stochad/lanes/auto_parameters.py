"""Auto's parameters. A learner saves its own copy, so a change here alters only new learners."""

from stochad.lanes.parameters import (
    CELLS,
    COLUMNS,
    DERIVED,
    DEVIATIONS,
    ERRORS,
    LANES,
    LEVELS,
    RATIO,
    ROUNDS,
    ROWS,
    SHARE,
    TREES,
    TUNED,
    VARIANCE,
    WEIGHTS,
    ParameterTable,
)

# The sizes of fixed arrays are not here: they are part of the saved form.
TABLE: ParameterTable = [
    # The mix, and the cold lane that keeps it safe.
    ("main_prior", 30, LANES, TUNED),  # the main lane's first weight, beside any other
    ("first_epoch", 15, ROUNDS, TUNED),  # a shorter one costs more to start than to play
    ("second_epoch", 240, ROUNDS, DERIVED),  # ends at round 255, on the paper's schedule
    ("history_rows", 2**16, ROWS, TUNED),  # what a lane keeps by default,
    ("history_cells", 2**22, CELLS, TUNED),  # and fewer of wide rows
    ("cold_rows", 2**13, ROWS, TUNED),  # the cold lane's sample: milliseconds an epoch,
    ("cold_cells", 2**16, CELLS, TUNED),  # and fewer of wide rows
    ("cold_trees", 200, CELLS, TUNED),  # columns by ordered class pairs, past which
    ("cold_scan_cells", 2**14, CELLS, DERIVED),  # a grid is held to 30 us a round, at 2 ns a cell,
    ("cold_least_rows", 8, ROWS, TUNED),  # but has at least this many rows
    ("cold_columns", 64, COLUMNS, TUNED),  # those that regression's cold lane reads
    ("hinge_scale", 1.5, RATIO, TUNED),  # c in the half-hinge lane's bound
    ("hinge_wait", 256, ROUNDS, TUNED),  # before it fixes its cuts
    # Splits.
    ("large_node_effort", 3.0, RATIO, TUNED),  # large nodes are few and matter, so they try more
    ("extra_cuts", 1.5, RATIO, TUNED),  # cuts tried beyond sqrt(columns), a unit of effort
    ("oblique_cuts", 1.5, RATIO, TUNED),  # two-column cuts tried, a unit of effort
    ("hinted_share", 0.5, SHARE, TUNED),  # of columns drawn by importance
    ("significance", 10.0, RATIO, TUNED),  # chi-squared past which a split adds importance
    ("second_credit", 0.25, SHARE, TUNED),  # of that importance, for a cut's second column
    ("split_ridge", 1.02, RATIO, TUNED),  # keeps a plane through a few rows well defined
    ("split_rows", 6, ROWS, TUNED),  # a node with fewer stays a leaf, in regression
    ("retry_growth", 1.25, RATIO, TUNED),  # growth before a leaf that failed tries again
    # Forests.
    ("class_trees", 11, TREES, TUNED),  # lasting trees, for classes
    ("target_trees", 8, TREES, TUNED),  # for targets
    ("spread_trees", 2, TREES, TUNED),  # for the size of the targets' errors
    ("spread_recent_trees", 1, TREES, TUNED),  # which only watch those for drift
    ("action_trees", 8, TREES, TUNED),  # for each of a bandit's actions
    ("recent_trees", 3, TREES, TUNED),  # in each forest
    ("recent_rows", 256, ROWS, TUNED),  # a recent tree is fitted this often, on this many
    ("window_rows", 2**15, ROWS, TUNED),  # these three bound the longest call: a tree's rows,
    ("window_cells", 2**22, CELLS, TUNED),  # its rows by columns,
    ("window_counts", 2**20, CELLS, TUNED),  # and its rows by classes
    ("mature_rows", 4096, ROWS, TUNED),  # a tree lives until its rows double; then treble
    ("medium_rows", 8, ROWS, TUNED),  # a path is read at its last node with this many,
    ("coarse_rows", 48, ROWS, TUNED),  # and with this many
    ("node_smoothing", 0.3, RATIO, TUNED),  # rows that a node borrows from a larger one
    ("trend_step", 0.3, SHARE, TUNED),  # the newest error's weight in a node's trend
    ("cusum_slack", 0.02, SHARE, TUNED),  # the recent trees' lead that counts as no drift
    ("cusum_limit", 6.0, RATIO, TUNED),  # their total lead at which old rows are dropped
    ("leaf_growth", 2.0, RATIO, TUNED),  # of a leaf's rows, with noise times sqrt(rows),
    ("leaf_extra_rows", 18, ROWS, TUNED),  # up to this many
    ("importance_decay", 0.9, SHARE, TUNED),  # kept each time that a lasting tree is fitted
    ("memory", 1000, ROUNDS, TUNED),  # of the running means of noise, stakes and losses
    # Linear models.
    ("clip", 6.0, DEVIATIONS, TUNED),  # where standardised cells are cut off
    ("slot_prior", 0.5, VARIANCE, TUNED),  # of a category's weight at first
    ("sample_period", 7, ROUNDS, TUNED),  # between rows that a column's frame is made from
    ("reframe_period", 256, ROUNDS, TUNED),  # between looks at whether a column left its frame,
    ("reframe_shift", 1.5, DEVIATIONS, TUNED),  # by moving this far
    ("reframe_stretch", 2.5, RATIO, TUNED),  # or by growing or shrinking this much
    ("class_prior", 0.3, VARIANCE, TUNED),  # of a weight at first, for classes
    ("class_drift", 1e-6, VARIANCE, TUNED),  # added each round,
    ("restless_drift", 1e-4, VARIANCE, TUNED),  # and this too while the latest rows are trusted
    ("precision_floor", 0.02, SHARE, TUNED),  # so that a sure and wrong model still learns
    ("probit_factor", 0.4, RATIO, DERIVED),  # pi / 8, which shrinks a score by its variance
    ("target_prior", 2.0, VARIANCE, TUNED),  # of a weight at first, for targets
    ("target_drift", 1e-7, VARIANCE, TUNED),  # added each round
    ("restart_ratio", 100.0, RATIO, TUNED),  # of its errors to the trees', when it starts again
    ("thin_direction", 0.05, RATIO, TUNED),  # a column that adds less nearly repeats
    # The additive model.
    ("additive_levels", 7, LEVELS, TUNED),  # of a column's tree of cuts
    ("additive_width", 96, COLUMNS, TUNED),  # in later ones it reads only categories
    ("additive_weights", 2**18, WEIGHTS, TUNED),  # hashed
    ("additive_columns", 16, COLUMNS, TUNED),  # more than these share the priors below
    ("identity_prior", 0.25, VARIANCE, TUNED),  # of a value's own weight at first
    ("bin_prior", 0.04, VARIANCE, TUNED),  # of a step's
    ("additive_drift", 1e-05, SHARE, TUNED),  # of the prior, regained at each use
    # Words.
    ("word_weights", 2**21, WEIGHTS, TUNED),  # hashed
    ("word_prior", 15.0, VARIANCE, TUNED),  # of a row's score at first
    ("target_word_prior", 20.0, VARIANCE, TUNED),  # the same for targets
    ("word_drift", 1e-05, SHARE, TUNED),  # of the prior, regained at each use
    ("stem_value", 1.0, RATIO, TUNED),  # beside a word's
    ("pair_value", 0.5, RATIO, TUNED),  # beside a word's
    ("own_word_value", 0.5, RATIO, TUNED),  # of a word in its column, beside the word in any
    ("count_smoothing", 0.7, RATIO, TUNED),  # added to a word's count over its class's share
    ("count_scale", 1.0, RATIO, TUNED),  # from the counts' evidence to log odds
    # Boosted trees.
    ("blocks", 8, TREES, TUNED),  # of 32 trees
    ("boosted_first", 256, ROWS, TUNED),  # before the first fitting, and between any two
    ("boosted_growth", 0.33, RATIO, TUNED),  # of the rows between fittings
    ("sample_rows", 2**15, ROWS, TUNED),  # the most between two, and that one reads,
    ("bag_share", 0.5, SHARE, TUNED),  # of which one tree chooses its cuts on this share,
    ("bag_rows", 8192, ROWS, TUNED),  # up to this many
    ("boosted_narrow", 10, COLUMNS, TUNED),  # with no more, a tree tries 8 columns and not 16
    ("boosted_rate", 0.15, SHARE, TUNED),  # of each tree's Newton step
    ("boosted_gain", 1.0, RATIO, TUNED),  # the least chi-squared of a cut
    ("boosted_huber", 3.0, ERRORS, TUNED),  # where slopes are cut off, if outliers are discounted
    ("class_ridge", 6.0, RATIO, TUNED),  # added to a leaf's curvature, by sqrt(rows / 1024)
    ("target_ridge", 2.0, RATIO, TUNED),  # the same for targets
    ("leaf_step", 0.2, SHARE, TUNED),  # of a row's Newton step, between fittings
    ("leaf_ridge", 2.0, RATIO, TUNED),  # of the ridge then
    ("heir_share", 0.5, SHARE, TUNED),  # of new trees, which begin with some of a good tree's cuts:
    ("inherited_share", 0.5, SHARE, TUNED),  # this many
    ("worth_memory", 0.7, SHARE, TUNED),  # kept of a tree's record at each fitting
    # Sleep.
    ("review_period", 2048, ROUNDS, TUNED),  # of a source's trial
    ("trial_memory", 0.7, SHARE, TUNED),  # kept of its record at each review
    ("sleep_doubt", 1.5, DEVIATIONS, TUNED),  # added to what it saved
    ("forest_price", 0.012, SHARE, TUNED),  # of the loss, which it must save to stay awake
    ("additive_price", 0.002, SHARE, TUNED),
    ("boosted_price", 0.004, SHARE, TUNED),  # with more than two classes
    ("cheap_price", 0.001, SHARE, TUNED),  # for the nearest rows, and the target's change
    ("nap_ratio", 2.0, RATIO, TUNED),  # of a nap's rounds to those before it,
    ("longest_nap", 2**18, ROUNDS, TUNED),  # up to this many
    # The nearest rows, for classes.
    ("neighbour_rows", 32, ROWS, TUNED),  # the most from one tree
    ("neighbour_least", 8, ROWS, TUNED),  # measured, and 2 sqrt(columns) more
    ("neighbour_sure", 0.98, SHARE, TUNED),  # of the trees' estimate, past which none are sought
    ("neighbour_noise", 0.12, SHARE, TUNED),  # the same for the trees' errors, with two classes
    ("neighbour_sharpness", 5.0, RATIO, TUNED),  # a row twice as far, squared, has exp(-this) votes
    # The first weights of those sources, for classes and then for targets.
    ("first_additive", 0.2, SHARE, TUNED),
    ("first_words", 0.4, SHARE, TUNED),
    ("first_counts", 0.4, SHARE, TUNED),
    ("first_boosted", 0.1, SHARE, TUNED),
    ("first_neighbours", 0.2, SHARE, TUNED),
    ("first_added", 0.3, SHARE, TUNED),
    ("first_by_words", 0.95, SHARE, TUNED),
    ("first_by_boosting", 0.3, SHARE, TUNED),
    # Stacking, for classes.
    ("steady_prior", 0.07, VARIANCE, TUNED),  # of a weight at first, in the two simpler models
    ("steady_drift", 1e-6, VARIANCE, TUNED),  # added each round
    ("full_prior", 0.1, VARIANCE, TUNED),  # the same in the model of all the sources
    ("full_drift", 1e-5, VARIANCE, TUNED),  # added each round
    ("first_fine", 0.3, SHARE, TUNED),  # the first weight of the trees' leaves,
    ("first_medium", 0.2, SHARE, TUNED),  # of their small nodes,
    ("first_linear", 0.4, SHARE, TUNED),  # and of the linear model, for targets too
    ("first_full", 0.4, SHARE, TUNED),  # the first trust in the model of all the sources
    ("switch_chance", 1e-3, SHARE, TUNED),  # each round, that another model becomes the best
    ("least_curvature", 0.25, SHARE, TUNED),  # keeps a very wrong model from overshooting
    ("prior_smoothing", 0.03, SHARE, TUNED),  # of the class frequencies in a tree's estimate
    ("trend_scale", 3.0, RATIO, TUNED),  # from errors in probability to log odds
    ("least_evidence", 12.0, RATIO, TUNED),  # the linear model's worst log odds against a class
    ("most_row_weight", 100.0, RATIO, TUNED),  # given only losses, beside the mean row's
    ("lean", 1e-3, SHARE, TUNED),  # of the near-uniform lane towards the main one
    # Stacking, for targets.
    ("stack_prior", 0.05, VARIANCE, TUNED),  # of a weight at first
    ("stack_drift", 1e-6, VARIANCE, TUNED),  # added each round
    ("late_memory", 100, ROUNDS, TUNED),  # of the share of targets that come late
    ("lead_step", 0.3, RATIO, TUNED),  # from a typical error to the log odds of a blend,
    ("longest_lead", 4.0, RATIO, TUNED),  # which go no further than this
    ("huber", 2.0, ERRORS, TUNED),  # up to here an error counts in full
    ("tracked_error", 5.0, ERRORS, TUNED),  # the most that one counts in the typical error
    ("robust_memory", 50, ROUNDS, TUNED),  # of the typical error, where outliers are discounted
    ("squared_memory", 200, ROUNDS, TUNED),  # and under the squared loss
    ("robust_correction", 10.0, ERRORS, TUNED),  # the most that a source may differ from the trees
    ("squared_correction", 1e3, ERRORS, TUNED),  # the same under the squared loss
    ("outlier", 20.0, ERRORS, TUNED),  # where residuals and spreads are cut off
    ("wild_spans", 3.0, RATIO, TUNED),  # a target is cut off this far outside the others
    ("offset_scale", 0.3, RATIO, TUNED),  # offsets are this times sinh(step / offset_steps)
    ("offset_steps", 5.5, RATIO, TUNED),  # so that they reach 12 spreads
    ("bias_memory", 2000, ROUNDS, TUNED),  # of the mean error, which the squared loss makes up for
    # Quantiles.
    ("error_memory", 2000, ROUNDS, TUNED),  # of the histogram of errors
    ("local_credit", 0.1, SHARE, TUNED),  # of a row, in the model that moves the levels,
    ("atom_credit", 0.3, SHARE, TUNED),  # and in that of a target that recurs
    ("tracking_rounds", 500, ROUNDS, TUNED),  # over which a level's misses are made up for,
    ("tracking_delays", 4.0, RATIO, TUNED),  # with this many delays more
    # Bandits.
    ("gamma_scale", 10.0, RATIO, TUNED),  # how fast inverse gap weighting stops exploring
    ("action_cuts", 2**12, CELLS, TUNED),  # of a column, in all the actions' additive models
    ("optimism", 1.5, DEVIATIONS, TUNED),  # standard errors taken off an action's estimate,
    ("local_optimism", 1.25, DEVIATIONS, TUNED),  # and those of its linear model at the row
]
