from typing_extensions import disjoint_base

from stochad._core.mixers.mixer import Mixer

@disjoint_base
class TriesMixer(Mixer): ...

@disjoint_base
class BanditMixer(TriesMixer): ...

class CentredMixer(TriesMixer): ...
