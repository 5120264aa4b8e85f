"""What each label has to learn from a document, and what it keeps of it afterwards."""

from typing import Any

from stream_learner.kernels.compile import Array, inline, step
from stream_learner.kernels.maths import f32, sigmoid
from stream_learner.learners.example import verdict
from stream_learner.learners.frame import Example
from stream_learner.learners.hybrid.index.norms import resize
from stream_learner.learners.hybrid.network import Candidates
from stream_learner.learners.hybrid.state import LINEAR, VOTE, HybridState, Teaching

#: A wrong candidate that scored less is left alone, which spares most of the update.
LEAST_ERROR = f32(0.025)
#: A true label that was no candidate has no score, so its weights are judged alone, with this bias.
MISSED_BIAS = f32(-3)
#: Added to a vote before a feature's share in it is taken.
PRIOR_VOTE = f32(0.05)


@step
def plan(
    teaching: Teaching,
    sums: Array,
    candidates: Candidates,
    count: int,
    example: Example,
    weight: Any,
) -> int:
    """Set the targets and list the corrections, true labels first; gives their number."""
    size = 0
    for label in example.labels:
        size = enrol(teaching, size, label, weight * missed_error(sums, label), f32(1), weight)
    for label in example.rejected:
        if label >= 0 and not example.complete:
            size = enrol(teaching, size, label, f32(0), f32(0), weight)
    for i in range(count):
        label = candidates.labels[i]
        target = candidates.targets[i] = verdict(example, label)
        error = (candidates.scores[i] - target) * f32(target >= 0)
        if teaching.places[label] or error >= LEAST_ERROR:
            size = note_error(teaching, size, sums, label, weight * error)
    return size


@inline
def missed_error(sums: Array, label: Any) -> Any:
    return sigmoid(min(sums[label, LINEAR], f32(16)) + MISSED_BIAS) - f32(1)


@inline
def note_error(teaching: Teaching, size: int, sums: Array, label: Any, error: Any) -> int:
    """Give a candidate's correction its error, adding one if need be; gives their number."""
    if not teaching.places[label]:
        size = enrol(teaching, size, label, error, f32(-1), f32(0))
    correction = teaching.corrections[teaching.places[label] - 1]
    correction["error"], correction["pull"] = error, error / (sums[label, VOTE] + PRIOR_VOTE)
    return size


@step
def close(state: HybridState, teaching: Teaching, size: int) -> None:
    labels = state.labels
    for correction in teaching.corrections[:size]:
        label = correction["label"]
        teaching.places[label] = 0
        if correction["target"] >= 0:
            count = labels[label]["count"] + correction["target"] * correction["strength"]
            resize(state, label, count, labels[label]["squares"] + correction["growth"])


@inline
def enrol(teaching: Teaching, size: int, label: Any, error: Any, target: Any, strength: Any) -> int:
    correction = teaching.corrections[size]
    correction["label"], correction["error"], correction["target"] = label, error, target
    correction["strength"] = strength
    correction["pull"] = correction["before"] = correction["growth"] = correction["met"] = 0
    teaching.places[label] = size + 1
    return size + 1
