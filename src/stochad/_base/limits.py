"""Limits of size that more than one layer enforces."""

MAX_CLASSES = 1000
MOST_ENTRIES = 100_000  # in a list of tokens, a dict or a sparse row
MOST_CHARACTERS = 1_000_000  # in a text, or in a line of a file
MOST_COLUMNS = 10_000
MOST_DEPTH = 20  # of objects nested in each other
MAX_ETA = 1e100
MAX_EXPERTS = 2**30
MOST_ROUNDS = 2**60

# The default budgets of stored hypotheses.
DEFAULT_EXPERTS = 2**20
PAPER_EXPERTS = 2**24
