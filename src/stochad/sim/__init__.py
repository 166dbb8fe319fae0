"""Simulated games: sources of inputs, adversaries, replicated studies and their figures."""

from stochad.sim.adversaries import (
    AgainstLeader,
    AgainstPolicy,
    EpochAttack,
    FairCoins,
    FarOutliers,
    NoisyConcept,
    SwitchingConcepts,
)
from stochad.sim.plots import plot_gap, plot_regret, plot_surface
from stochad.sim.runner import simulate
from stochad.sim.sources import Bisection, Drifting, Gaussian, Lattice, Resample, Smoothed, Uniform
from stochad.sim.study import Study

__all__ = [
    "AgainstLeader",
    "AgainstPolicy",
    "Bisection",
    "Drifting",
    "EpochAttack",
    "FairCoins",
    "FarOutliers",
    "Gaussian",
    "Lattice",
    "NoisyConcept",
    "Resample",
    "Smoothed",
    "Study",
    "SwitchingConcepts",
    "Uniform",
    "plot_gap",
    "plot_regret",
    "plot_surface",
    "simulate",
]
