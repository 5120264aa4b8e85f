"""How far apart two runs on the same documents may be by chance.

The documents are dealt into groups, the same in each run. Most of a figure's noise comes from which
documents are hard, and so is shared; what counts is how the runs' difference varies between groups.
"""

import math
from statistics import NormalDist

import numpy as np

from stream_learner.replay.scoring.outcomes import Floats

GROUPS = 128
#: For each figure that is a ratio of sums, each group's part of its numerator and its denominator.
Parts = dict[str, tuple[Floats, Floats]]


def noise(first: Parts, second: Parts, key: str, documents: float, rivals: int = 1) -> float:
    """A lead that the best of this many rivals has by chance one time in twenty, at most."""
    deviations = NormalDist().inv_cdf(1 - 0.025 / rivals)
    documents = max(documents, 1)
    if key not in first or key not in second:  # macro F1; no mean of shares is noisier than a coin
        return deviations * math.sqrt(0.5 / documents)
    spread = float(np.linalg.norm(_deviations(*first[key]) - _deviations(*second[key])))
    return max(deviations * spread, 3 / documents)  # a few documents show no spread


def _deviations(numerators: Floats, denominators: Floats) -> Floats:
    whole = float(denominators.sum()) or 1.0
    return (numerators - denominators * (float(numerators.sum()) / whole)) / whole
