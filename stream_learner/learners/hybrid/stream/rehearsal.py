"""Keeps a random sample of the examples, and learns from those when the stream cannot be trusted.

The sample is in no order, so learning from it is learning from a shuffled stream. But the model
already holds each kept example. A rehearsal therefore takes the example's own part out of its sums,
predicts it as if it were new, and replaces the step that it once gave the weights with a new one.
However often it is rehearsed, an example counts once.
"""

from typing import Any

import numpy as np

from stream_learner.kernels.compile import Array, inline, step
from stream_learner.kernels.lanes import lanes, line_of_4, set_line
from stream_learner.kernels.maths import f32
from stream_learner.kernels.rows import row
from stream_learner.learners.frame import Frame
from stream_learner.learners.hybrid.adagrad import Rule
from stream_learner.learners.hybrid.index.corrections import (
    LEAST_ERROR,
    enrol,
    missed_error,
    note_error,
)
from stream_learner.learners.hybrid.index.emphasis import learn_emphasis
from stream_learner.learners.hybrid.index.norms import resize
from stream_learner.learners.hybrid.index.retrieval import (
    LEAST_CANDIDATES,
    NOTHING_LEFT,
    clear,
    scan,
)
from stream_learner.learners.hybrid.index.rows import WEIGHT_IN_EMPHASIS, find_taught, move_weight
from stream_learner.learners.hybrid.inputs import classify_first, describe, train_first
from stream_learner.learners.hybrid.spelling import read_kept_openings
from stream_learner.learners.hybrid.state import (
    COVER,
    PRIOR_MASS,
    VALUE_STEPS,
    HybridScratch,
    HybridState,
)
from stream_learner.learners.hybrid.stream.sample import draw_kept, write_labels

#: Later examples have undone part of an example's step, so only this share of it is taken out.
OWN_SHARE = f32(0.7)


@step
def rehearse(state: HybridState, scratch: HybridScratch, frame: Frame) -> None:
    search, candidates, teaching = scratch.search, scratch.candidates, scratch.teaching
    number = draw_kept(state.stream[0], state.generator)
    if number < 0 or not len(row(state.kept_labels, number)):
        return
    cells, taught = row(state.kept_features, number), row(state.kept_labels, number)
    features, values = teaching.features[: len(cells)], teaching.values[: len(cells)]
    for i, cell in enumerate(cells):
        features[i], values[i] = cell["key"], f32(cell["value"]) / VALUE_STEPS
    size, weight = 0, abs(taught[0]["weight"])
    for cell in taught:
        target = f32(1 if cell["weight"] > 0 else -1)
        size = enrol(teaching, size, cell["key"], f32(0), target, max(cell["weight"], f32(0)))
        teaching.corrections[size - 1]["before"] = cell["error"]

    read_kept_openings(frame.common.features, features, scratch.text)
    reached, _, known = scan(state.index, state.features, search, features, values, weight)
    reached = _take_out(state, scratch, size, reached, features, values, weight)
    least = min(LEAST_CANDIDATES, state.options.candidates)
    count = describe(state, scratch, reached, least, (len(features), known))
    classify_first(state, candidates, count)
    for i, correction in enumerate(teaching.corrections[:size]):
        if correction["target"] > 0:
            label, record = correction["label"], teaching.true_labels[i]
            resize(state, label, record["count"], record["squares"])
            correction["error"] = weight * missed_error(search.sums, label)
    for i, label in enumerate(candidates.labels[:count]):
        place = teaching.places[label]
        candidates.targets[i] = place > 0 and teaching.corrections[place - 1]["target"] > 0
        error = candidates.scores[i] - candidates.targets[i]
        if place or error >= LEAST_ERROR:
            size = note_error(teaching, size, search.sums, label, weight * error)
    clear(search, reached)

    train_first(state, candidates, count, weight)
    _replace_steps(state, scratch, features, values, weight)
    # A kept example's values do not follow the emphasis, so nothing would stop a drift of that.
    # It learns here only as far as it cannot from the stream.
    pace = f32(state.stream[0]["disorder_share"])
    learn_emphasis(state, features, values, cells, teaching.in_order, teaching.gradients, pace)
    write_labels(state, number, teaching.corrections[:size], weight)
    for correction in teaching.corrections[:size]:
        teaching.places[correction["label"]] = 0


@step
def _take_out(
    state: HybridState,
    scratch: HybridScratch,
    size: int,
    reached: int,
    features: Array,
    values: Array,
    weight: Any,
) -> int:
    """Sum the taught labels' edges again, without this example; gives the labels still reached."""
    search, teaching, rule = scratch.search, scratch.teaching, state.tuning.edges
    sums, zero = search.sums, lanes((f32(0), f32(0), f32(0), f32(0)))
    for correction in teaching.corrections[:size]:
        set_line(sums, correction["label"], zero)
    for i, feature in enumerate(features):
        x, edges = values[i], row(state.index, feature)
        mass = state.features[feature]["mass"] - weight * x
        for place in search.chosen[: find_taught(edges, teaching.places, search.chosen)]:
            edge = edges[place]
            correction = teaching.corrections[teaching.places[edge["key"]] - 1]
            tally, linear = _without(edge, correction, x, rule)
            correction["growth"] += (tally - edge["tally"]) * (tally + edge["tally"])
            if tally > 0 and mass >= NOTHING_LEFT:
                part = lanes((tally / (mass + PRIOR_MASS), linear, tally, x)) * x
                set_line(sums, edge["key"], line_of_4(sums, edge["key"]) + part)
    for i, correction in enumerate(teaching.corrections[:size]):
        if correction["target"] > 0:
            label = correction["label"]
            teaching.true_labels[i] = state.labels[label]
            count = max(state.labels[label]["count"] - weight, 0.0)
            squares = state.labels[label]["squares"] + correction["growth"]
            resize(state, label, count, squares)
    left = 0
    for label in search.reached[:reached]:
        search.reached[left] = label
        left += sums[label, COVER] > 0
    return left


@step
def _replace_steps(
    state: HybridState, scratch: HybridScratch, features: Array, values: Array, weight: Any
) -> None:
    search, teaching, rule = scratch.search, scratch.teaching, state.tuning.edges
    for i, feature in enumerate(features):
        x, edges, gradient = values[i], row(state.index, feature), f32(0)
        mass = max(state.features[feature]["mass"] - weight * x, f32(0)) + PRIOR_MASS
        for place in search.chosen[: find_taught(edges, teaching.places, search.chosen)]:
            edge = edges[place]
            correction = teaching.corrections[teaching.places[edge["key"]] - 1]
            tally, linear = _without(edge, correction, x, rule)
            if correction["pull"] and tally > 0:
                gradient += correction["pull"] * tally / mass
                gradient += correction["error"] * linear * WEIGHT_IN_EMPHASIS
            move_weight(edge, (correction["error"] - correction["before"]) * x, rule, False)
        teaching.gradients[i] = gradient * x


@inline
def _without(edge: Any, correction: Any, x: Any, rule: Rule) -> tuple[Any, Any]:
    """The edge's tally and weight as they would be without the example."""
    tally = edge["tally"] - x * correction["strength"]
    rate = rule.rate / np.sqrt(abs(edge["squares"]) + rule.prior)
    own_step = OWN_SHARE * rate * correction["before"] * x
    return tally if tally >= NOTHING_LEFT else f32(0), edge["weight"] + own_step
