"""Other online learners, to set beside EStochAd in `stochad.sim.simulate`.

Each is written to be read against its definition, not to be fast. They take numeric rows, and
losses in [0, 1].
"""

from stochad.baselines.agnostic_online import AgnosticOnline
from stochad.baselines.banditron import Banditron
from stochad.baselines.bbq import BBQ
from stochad.baselines.epoch_greedy import EpochGreedy
from stochad.baselines.erm import OnlineERM
from stochad.baselines.ewf import EWF
from stochad.baselines.exp4 import Exp4
from stochad.baselines.kakade_kalai import KakadeKalai
from stochad.baselines.perceptron import Perceptron
from stochad.baselines.perturbed_leader import GaussianPerturbedLeader

__all__ = [
    "BBQ",
    "EWF",
    "AgnosticOnline",
    "Banditron",
    "EpochGreedy",
    "Exp4",
    "GaussianPerturbedLeader",
    "KakadeKalai",
    "OnlineERM",
    "Perceptron",
]
