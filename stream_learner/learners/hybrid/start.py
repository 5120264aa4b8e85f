"""The weights that a new model's two networks start from."""

from pathlib import Path

import numpy as np

from stream_learner.kernels.compile import Array
from stream_learner.learners.hybrid.network import UNITS, arbitrary_weights, new_network
from stream_learner.learners.hybrid.rerank import state as second

FITTED = Path(__file__).with_suffix(".txt")


def first_network() -> Array:
    """It was fitted to young models of other data, so it judges well from the first example."""
    return new_network(np.loadtxt(FITTED).reshape(1, -1, UNITS))


def second_network() -> Array:
    """It corrects the first, and at the start by nothing."""
    weights = arbitrary_weights(second.BANKS, second.INPUTS)
    weights[:, :, 0] = weights[:, 0] = 0
    weights[:, 0, 0] = 0.5
    return new_network(weights)
