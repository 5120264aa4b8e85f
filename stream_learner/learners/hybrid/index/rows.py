"""Updates the rows of a document's features: tallies, weights, new edges and pruning."""

from typing import Any

import numpy as np

from stream_learner.kernels.compile import Array, inline, step
from stream_learner.kernels.largest import append_four, choose_largest
from stream_learner.kernels.maths import f32
from stream_learner.kernels.rows import Rows, append, row, truncate, widen
from stream_learner.learners.frame import Example
from stream_learner.learners.hybrid.adagrad import Rule, descend
from stream_learner.learners.hybrid.index.norms import add_squares
from stream_learner.learners.hybrid.state import PRIOR_MASS, HybridState, Search, Teaching

#: A row whose mass passes this is halved, long before a float32 would stop counting.
MOST_MASS = f32(2**15)
#: Smaller tallies are zero, or they would decay into denormals.
LEAST_TALLY = f32(1e-12)
#: A weight's worth beside a tally when a row is pruned, and beside a share of the vote in emphasis.
WEIGHT_IN_PRUNING, WEIGHT_IN_EMPHASIS = f32(0.5), f32(0.15)


@step
def update_rows(
    state: HybridState, search: Search, teaching: Teaching, example: Example, weight: Any
) -> tuple[int, int, float]:
    """Gives the edges created, the edges pruned, and the votes that were lost with those."""
    index, features, size = state.index, state.features, state.options.row_size
    created, pruned, lost, rule = 0, 0, 0.0, state.tuning.edges
    for i, feature in enumerate(example.features):
        x, record = example.values[i], features[feature]
        mass = record["mass"] + PRIOR_MASS
        edges, gradient, missing = row(index, feature), f32(0), len(example.labels)
        for place in search.chosen[: find_taught(edges, teaching.places, search.chosen)]:
            edge = edges[place]
            number = teaching.places[edge["key"]]
            correction = teaching.corrections[number - 1]
            missing -= number <= len(example.labels)
            if correction["pull"]:
                gradient += correction["pull"] * edge["tally"] / mass
                gradient += correction["error"] * edge["weight"] * WEIGHT_IN_EMPHASIS
            _teach(edge, correction, x, mass, rule, example.complete)
            correction["met"] = i + 1
        teaching.gradients[i] = gradient * x

        widen(index, feature, min(len(edges) + missing, size))
        for correction in teaching.corrections[: len(example.labels) * (missing > 0)]:
            if correction["met"] != i + 1:
                if index.heads[feature]["length"] >= size:
                    edges_lost, tally_lost = _prune(index, feature, search)
                    pruned, lost = pruned + edges_lost, lost + x * x * tally_lost / mass
                edge = append(index, feature, correction["label"])
                _teach(edge, correction, x, mass, rule, example.complete)
                created += 1
        if example.complete:
            record["mass"] += x * weight
            if record["mass"] > MOST_MASS:
                record["mass"] /= f32(2)
                for edge in row(index, feature):
                    add_squares(state, edge["key"], -0.75 * edge["tally"] * edge["tally"])
                    edge["tally"] = _flushed(edge["tally"] / f32(2))
    return created, pruned, lost


@inline
def find_taught(edges: Array, places: Array, found: Array) -> Any:
    """A pass of its own, because a branch on each edge would mostly be mispredicted."""
    count, whole = np.uint64(0), len(edges) & -4
    for i in range(0, whole, 4):
        a, b = places[edges[i]["key"]] != 0, places[edges[i + 1]["key"]] != 0
        c, d = places[edges[i + 2]["key"]] != 0, places[edges[i + 3]["key"]] != 0
        count = append_four(found, count, (i, i + 1, i + 2, i + 3), (a, b, c, d))
    for place in range(whole, len(edges)):
        found[count] = place
        count += np.uint64(places[edges[place]["key"]] != 0)
    return count


@inline
def move_weight(edge: Any, gradient: Any, rule: Rule, confirmed: bool) -> None:
    """Only a confirmation clears the edge of doubt."""
    edge["weight"], squares = descend(edge["weight"], abs(edge["squares"]), gradient, rule, f32(1))
    edge["squares"] = squares if confirmed | (edge["squares"] >= 0) else -squares


@inline
def _teach(edge: Any, correction: Any, x: Any, mass: Any, rule: Rule, complete: bool) -> None:
    confirmed = correction["target"] > 0
    move_weight(edge, correction["error"] * x, rule, confirmed)
    old, x = edge["tally"], x * correction["strength"]
    if complete:
        new = old + x * f32(confirmed)
    else:
        # More mass would count against every other label, so this tally alone moves, to the
        # share of the mass that it would have had.
        new = _flushed((old + x * correction["target"]) * mass / (mass + x))
    edge["tally"] = new
    correction["growth"] += (new - old) * (new + old)


@step
def _prune(index: Rows, feature: Any, search: Search) -> tuple[int, Any]:
    """Drop the weakest quarter of a row; gives their number and the sum of their tallies."""
    edges, strengths = row(index, feature), search.priority
    lost = f32(0)
    for i, edge in enumerate(edges):
        strengths[i] = edge["tally"] + WEIGHT_IN_PRUNING * abs(edge["weight"])
        lost += edge["tally"]
    kept = len(edges) * 3 // 4
    choose_largest(strengths, len(edges), kept, kept, f32(1 / 64), search.chosen)
    for i in range(kept):
        edges[i] = edges[search.chosen[i]]
        lost -= edges[i]["tally"]
    truncate(index, feature, kept)
    return len(edges) - kept, lost


@inline
def _flushed(tally: Any) -> Any:
    return tally if tally > LEAST_TALLY else f32(0)
