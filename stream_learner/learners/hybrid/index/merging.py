"""Merges one label into another, as if its documents had carried the other's name."""

import numpy as np

from stream_learner.kernels.compile import Array, inline, kernel
from stream_learner.kernels.rows import position_of, row
from stream_learner.learners.hybrid.index.norms import resize
from stream_learner.learners.hybrid.state import PRIOR_MASS, HybridState


@kernel
def merge(state: HybridState, features: int, source: int, target: int) -> None:
    squares = state.labels[source]["squares"] + state.labels[target]["squares"]
    for feature in range(features):
        edges = row(state.index, feature)
        giving = position_of(edges, source)
        if giving < 0:
            continue
        giver, taking = edges[giving], position_of(edges, target)
        if taking < 0:
            giver["key"] = target
            continue
        taker = edges[taking]
        # A document that had both labels is in both tallies, so their sum can pass the mass.
        tally = min(giver["tally"] + taker["tally"], state.features[feature]["mass"] + PRIOR_MASS)
        squares += np.float64(
            tally * tally - giver["tally"] * giver["tally"] - taker["tally"] * taker["tally"]
        )
        # Each weight was pushed down by the other label's documents, which no longer holds.
        taker["tally"], taker["weight"] = tally, max(giver["weight"], taker["weight"])
    count = state.labels[source]["count"] + state.labels[target]["count"]
    resize(state, target, count, squares)
    state.labels[target]["usual"] += state.labels[source]["usual"]
    for example in range(state.stream[0]["kept"]):
        _merge_kept(row(state.kept_labels, example), source, target)


@inline
def _merge_kept(labels: Array, source: int, target: int) -> None:
    """If the source was true of a kept example, the target now is. The source's cell then goes."""
    giving, taking = position_of(labels, source), position_of(labels, target)
    if giving >= 0 and labels[giving]["weight"] > 0:
        if taking >= 0:
            labels[taking]["key"] = source
        labels[giving]["key"] = target
