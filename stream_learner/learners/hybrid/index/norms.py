"""Keeps each label's count, and the norm of its tallies, by which a dot product is a cosine."""

from typing import Any

import numpy as np

from stream_learner.kernels.compile import Array, inline, step
from stream_learner.kernels.maths import f32, log
from stream_learner.kernels.rows import row
from stream_learner.learners.hybrid.index.retrieval import prefetch_ahead
from stream_learner.learners.hybrid.state import HybridState

#: Rows are halved at about this mass, so a larger count says no more about a label's edges.
MOST_COUNT = 2**16
#: The norms are checked after so many documents, which takes a pass over the index.
CHECKED_EVERY = 2**22
#: The tallies that a label has lost count for at most this much for each example, besides as
#: much again as those that it has.
MOST_LOST = 64


@inline
def resize(state: HybridState, label: Any, count: float, squares: float) -> None:
    record = state.labels[label]
    record["count"], record["squares"] = count, max(squares, 0.0)
    record["log_count"] = log(min(count, MOST_COUNT) + 1)
    state.inverse_norms[label] = 1 / np.sqrt(record["squares"] + 1)


@inline
def add_squares(state: HybridState, label: Any, squares: float) -> None:
    record = state.labels[label]
    resize(state, label, record["count"], record["squares"] + squares)


@step
def check_norms(state: HybridState, features: int, labels: int, sums: Array) -> None:
    """Pruned and evicted tallies stay in a norm, and would in the end be all of it.

    Weights are also brought within their limit, which earlier versions did not have.
    `sums` is zero, and stays so.
    """
    limit = f32(1) / state.tuning.edges.pull
    for feature in range(features):
        prefetch_ahead(state.index, feature, features)
        for edge in row(state.index, feature):
            sums[edge["key"], 0] += edge["tally"] * edge["tally"]
            edge["weight"] = min(max(edge["weight"], -limit), limit)
    for label, record in enumerate(state.labels[:labels]):
        most = 2 * sums[label, 0] + MOST_LOST * min(record["count"], MOST_COUNT)
        resize(state, label, record["count"], min(record["squares"], most))
        sums[label, 0] = 0
    state.stream[0]["next_norms"] = state.stream[0]["clock"] + CHECKED_EVERY
