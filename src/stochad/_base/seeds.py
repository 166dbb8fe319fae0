"""From a user's seed to the keys that random numbers are hashed from."""

from typing import TypeAlias

import numpy as np

from stochad._base.checks import whole_number

Seed: TypeAlias = int | np.random.SeedSequence | None

# A part's key is its owner's key XOR its stream. Saved learners go on with these numbers.
COLD_LANE_STREAM = 2  # of a learner
MIX_STREAM = 4  # of a learner
BANDS_STREAM = 8  # of a learner
RESERVOIR_STREAM = 1  # of a cold lane
INNER_MIX_STREAM = 1  # of a mix


def seed_sequence(seed: Seed) -> np.random.SeedSequence:
    if isinstance(seed, np.random.SeedSequence):
        return seed
    return np.random.SeedSequence(None if seed is None else whole_number("seed", seed, 0))


def key_from(seed: Seed) -> int:
    return int(seed_sequence(seed).generate_state(1, np.uint64)[0])
