"""Simulated games: sources of inputs, adversaries, replicated studies and their figures."""

from stochad.sim.adversaries import (
    AgainstLeader,
    AgainstPolicy,
    Ambush,
    EpochAttack,
    FairCoins,
    FarOutliers,
    Flatterer,
    Herder,
    NoisyConcept,
    SwitchingConcepts,
    Turncoat,
)
from stochad.sim.game import Transcript
from stochad.sim.plots import plot_gap, plot_regret, plot_surface
from stochad.sim.runner import simulate
from stochad.sim.sources import (
    Bisection,
    Categories,
    Clusters,
    Drifting,
    Gaussian,
    Lattice,
    Resample,
    Smoothed,
    Uniform,
)
from stochad.sim.study import Study

__all__ = [
    "AgainstLeader",
    "AgainstPolicy",
    "Ambush",
    "Bisection",
    "Categories",
    "Clusters",
    "Drifting",
    "EpochAttack",
    "FairCoins",
    "FarOutliers",
    "Flatterer",
    "Gaussian",
    "Herder",
    "Lattice",
    "NoisyConcept",
    "Resample",
    "Smoothed",
    "Study",
    "SwitchingConcepts",
    "Transcript",
    "Turncoat",
    "Uniform",
    "plot_gap",
    "plot_regret",
    "plot_surface",
    "simulate",
]
