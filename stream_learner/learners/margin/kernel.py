"""The slides' "Training Multiclass Perceptron + Pruning", a line at a time."""

from typing import Any, NamedTuple

import numpy as np

from stream_learner.kernels.compile import Array, inline, kernel, step
from stream_learner.kernels.maths import f32, random_below
from stream_learner.kernels.references import by_reference
from stream_learner.kernels.rows import (
    Rows,
    append,
    cell_count,
    growth,
    position_of,
    reserve,
    row,
    truncate,
)
from stream_learner.kernels.top import pack, packed_id, packed_score, select_top
from stream_learner.learners.cycle import answer, conclude, given_cut, ready
from stream_learner.learners.example import admit, is_wrong, load
from stream_learner.learners.frame import Example, Frame

EDGE = np.dtype([("key", "u4"), ("weight", "f4")], align=True)


@by_reference
class MarginState(NamedTuple):
    index: Rows  # type: ignore[assignment]  # it hides tuple.index
    generator: Array
    margin: float
    prune_above: int
    prune_to: int


@by_reference
class MarginScratch(NamedTuple):
    places: Array  # by label: its place among the candidates + 1, or 0
    candidates: Array
    scores: Array
    keys: Array


@kernel
def run(state: MarginState, scratch: MarginScratch, frame: Frame, start: int, stop: int) -> int:
    for number in range(start, stop):
        if not ready(frame, number):
            return number
        example = load(frame, number)
        count, work = _score(state.index, scratch, example)
        candidates, scores = scratch.candidates[:count], scratch.scores[:count]
        if not answer(frame, example, candidates, scores, work, given_cut(frame)):
            return number
        if example.teaches:
            room = 0
            for feature in example.features:
                room += growth(state.index, feature, 2)
            if not reserve(state.index, room):
                return number
            admit(frame, example)
            created, pruned = _update(state, scratch, example, candidates, scores)
            # The share of its rows that the document made overflow.
            overflows = pruned / (state.prune_above + 1 - state.prune_to)
            churn = overflows / max(len(example.features), 1)
            conclude(frame, example, created, pruned, churn, cell_count(state.index))
    return stop


@step
def _score(index: Rows, scratch: MarginScratch, example: Example) -> tuple[int, int]:
    """Wx, for the labels that any active feature reaches; gives their number and the work."""
    count = work = 0
    for i, feature in enumerate(example.features):
        if feature >= 0:
            edges = row(index, feature)
            work += len(edges)
            for edge in edges:
                if not scratch.places[edge["key"]]:
                    scratch.candidates[count], scratch.scores[count] = edge["key"], 0
                    count += 1
                    scratch.places[edge["key"]] = count
                scratch.scores[scratch.places[edge["key"]] - 1] += (
                    edge["weight"] * example.values[i]
                )
    for label in scratch.candidates[:count]:
        scratch.places[label] = 0
    return count, work


@step
def _update(
    state: MarginState, scratch: MarginScratch, example: Example, candidates: Array, scores: Array
) -> tuple[int, int]:
    """Gives the edges created and pruned. With no true label, or no wrong one, its score is 0."""
    true = -1
    if len(example.labels):
        true = example.labels[random_below(state.generator, len(example.labels))]
    true_score, rival = f32(0), np.iinfo(np.int64).min
    for i, label in enumerate(candidates):
        if label == true:
            true_score = scores[i]
        elif is_wrong(example, label):
            rival = max(rival, pack(scores[i], label))
    # A label that no feature reaches scores 0, so only a higher score makes a rival.
    has_rival = rival > pack(f32(0), 0)
    rival_score = packed_score(rival) if has_rival else f32(0)
    if true_score - rival_score > state.margin:
        return 0, 0
    created = pruned = 0
    for i, feature in enumerate(example.features):
        if true >= 0:
            created += _add(state.index, feature, true, example.values[i])
        if has_rival:
            created += _add(state.index, feature, packed_id(rival), -example.values[i])
        if len(row(state.index, feature)) > state.prune_above:
            pruned += _prune(state, scratch.keys, feature)
    return created, pruned


@inline
def _add(index: Rows, feature: Any, label: Any, amount: Any) -> bool:
    """Whether the edge is new."""
    edges = row(index, feature)
    position = position_of(edges, label)
    edge = append(index, feature, label) if position < 0 else edges[position]
    edge["weight"] += amount
    return position < 0


@step
def _prune(state: MarginState, keys: Array, feature: Any) -> int:
    edges = row(state.index, feature)
    for i, edge in enumerate(edges):
        keys[i] = pack(abs(edge["weight"]), edge["key"])
    weakest_kept = keys[select_top(keys, len(edges), state.prune_to) - 1]
    kept = 0
    for i in range(len(edges)):
        if pack(abs(edges[i]["weight"]), edges[i]["key"]) >= weakest_kept:
            edges[kept] = edges[i]
            kept += 1
    truncate(state.index, feature, kept)
    return len(edges) - kept
