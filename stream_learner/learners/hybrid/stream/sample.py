"""The kept examples: a random sample of about the last USUAL, within a number of bytes."""

from typing import Any

from stream_learner.kernels.arena import cell_bytes
from stream_learner.kernels.compile import Array, inline, step
from stream_learner.kernels.maths import f32, random_below
from stream_learner.kernels.rows import cell_count, refill, reserve, row, truncate
from stream_learner.learners.frame import Example
from stream_learner.learners.hybrid.index.emphasis import is_of_text
from stream_learner.learners.hybrid.state import KEPT_FEATURE, KEPT_LABEL, VALUE_STEPS, HybridState
from stream_learner.learners.hybrid.stream.bursts import USUAL
from stream_learner.learners.hybrid.stream.repeats import NOT_KEPT

#: A larger example is not kept.
MOST_FEATURES, MOST_LABELS = 2048, 256
#: Fewer are rehearsed less often, or the network would learn them by heart.
ENOUGH_KEPT = 1000
FEATURE_BYTES, LABEL_BYTES = cell_bytes(KEPT_FEATURE), cell_bytes(KEPT_LABEL)
#: A wrong label with a smaller error is not worth its cell.
LEAST_KEPT_ERROR = f32(0.005)


@inline
def has_room_to_keep(state: HybridState) -> bool:
    """For one example to be kept and one rehearsed."""
    return reserve(state.kept_features, 6 * MOST_FEATURES) and reserve(
        state.kept_labels, 2 * 6 * MOST_LABELS
    )


@step
def offer(
    state: HybridState,
    example: Example,
    terms: Array,
    places: Array,
    corrections: Array,
    weight: Any,
) -> int:
    """Perhaps keep an example that was just learned; gives its number among the kept ones."""
    stream, size = state.stream[0], len(example.features)
    stream["offered"] += 1
    if size > MOST_FEATURES or len(corrections) > MOST_LABELS:
        return NOT_KEPT
    number: int = stream["kept"]
    spare = state.options.kept_bytes - _bytes(state)
    full = spare < size * FEATURE_BYTES + len(corrections) * LABEL_BYTES
    if full or number == len(state.kept_features.heads):
        number = random_below(state.generator, min(stream["offered"], USUAL))
        if number >= stream["kept"]:
            return NOT_KEPT
    else:
        stream["kept"] += 1
    refill(state.kept_features, number, size)
    for i, cell in enumerate(row(state.kept_features, number)):
        cell["key"], term = example.features[i], terms[places[i]]
        cell["value"] = min(max(example.values[i] * VALUE_STEPS + f32(0.5), f32(1)), VALUE_STEPS)
        cell["kind"] = term["kind"]
        cell["zone"] = term["zone"] if is_of_text(term) else 0
    write_labels(state, number, corrections, weight)
    return number


@step
def write_labels(state: HybridState, number: int, corrections: Array, weight: Any) -> None:
    refill(state.kept_labels, number, min(len(corrections), MOST_LABELS))
    cells, count = row(state.kept_labels, number), 0
    for correction in corrections[:MOST_LABELS]:
        cell, true = cells[count], correction["target"] > 0
        cell["key"], cell["error"] = correction["label"], correction["error"]
        cell["weight"] = weight if true else -weight
        count += true | (correction["error"] >= LEAST_KEPT_ERROR * weight)
    truncate(state.kept_labels, number, count)
    while _bytes(state) > state.options.kept_bytes:
        state.stream[0]["kept"] -= 1
        drop(state, state.stream[0]["kept"])


@inline
def drop(state: HybridState, number: int) -> None:
    if 0 <= number < len(state.kept_features.heads):
        truncate(state.kept_features, number, 0)
        truncate(state.kept_labels, number, 0)


@inline
def draw_kept(stream: Any, generator: Array) -> int:
    """A kept example, or often NOT_KEPT while they stand for little of what was learned.

    They may be few under a small ceiling, and all from one burst after an upgrade.
    """
    offered = min(stream["offered"], USUAL) / max(
        min(stream["offered"] + stream["missed"], USUAL), 1
    )
    chance = offered * offered * min(stream["kept"] / min(stream["clock"], ENOUGH_KEPT), 1.0)
    if random_below(generator, 2**30) >= chance * 2**30:
        return NOT_KEPT
    return random_below(generator, stream["kept"])


@inline
def _bytes(state: HybridState) -> int:
    features, labels = cell_count(state.kept_features), cell_count(state.kept_labels)
    return features * FEATURE_BYTES + labels * LABEL_BYTES
