"""Limits of size that more than one layer enforces."""

MAX_CLASSES = 1000
MOST_ENTRIES = 100_000  # in a list of tokens, a dict or a sparse row
MOST_CHARACTERS = 1_000_000  # in a text, or in a line of a file
MOST_COLUMNS = 10_000
MOST_DEPTH = 20  # of objects nested in each other
MAX_ETA = 1e100
MAX_EXPERTS = 2**30
MAX_TABLE_EXPERTS = 2**28  # of a bare kernel
MOST_ROUNDS = 2**60
MOST_REPORTED = 2**13  # the latest rounds that a report can cover

# Rows that were served and wait for a label.
DEFAULT_PENDING = 1_000_000  # under ids
MOST_RECOGNISED = 2**17  # without ids,
MOST_RECOGNISED_BYTES = 2**27  # and fewer where there are many classes

# The default budgets of stored hypotheses.
DEFAULT_EXPERTS = 2**20
PAPER_EXPERTS = 2**24

# Tracking, whose learner and whose bound must agree.
SHORTEST_BLOCK = 64  # rounds
BLOCK_RATE = 3  # times the learning rate that is best in the worst case
