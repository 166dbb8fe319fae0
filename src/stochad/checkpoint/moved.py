"""Stored pickles name the module that held each class. These have since moved."""

import sys
from importlib import import_module

MOVED = {
    "stochad._checks": "stochad._base.checks",
    "stochad.columns": "stochad.checkpoint.migrations.pickled",
    "stochad.compat.pending": "stochad.checkpoint.migrations.pickled",
    "stochad.data.columns": "stochad.checkpoint.migrations.pickled",
    "stochad.exp4": "stochad.learners.exp4",
    "stochad.hedge": "stochad.learners.hedge",
    "stochad.hindsight": "stochad.spaces.hindsight",
    "stochad.labels": "stochad.data.labels",
    "stochad.spaces.affine": "stochad.spaces.regression.affine",
    "stochad.spaces.cover": "stochad.spaces.regression.cover",
    "stochad.spaces.cut_grid": "stochad.spaces.cuts.grid",
    "stochad.spaces.halfspace_grid": "stochad.spaces.halfspaces.grid",
    "stochad.spaces.pieces": "stochad.spaces.cuts.pieces",
}


def answer_to_old_names() -> None:
    sys.modules.update({old: import_module(new) for old, new in MOVED.items()})
