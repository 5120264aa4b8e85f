"""Decides what a labelled document may teach, and teaches it.

| the document                     | tallies, weights      | network, emphasis       | rehearsals |
|----------------------------------|-----------------------|-------------------------|------------|
| is new, in a shuffled stream     | learn                 | learn                   | if young   |
| is new, in disorder              | learn, less the burst | learn only by rehearsal | many       |
| has partial feedback             | learn, damped         | learn only by rehearsal | some       |
| is known, with other verdicts    | learn                 | no                      | as above   |
| is known, with the same verdicts | only if it is common  | no                      | none       |
"""

from typing import Any

from stream_learner.kernels.compile import inline, step
from stream_learner.kernels.maths import f32
from stream_learner.kernels.rows import cell_count, growth, reserve
from stream_learner.learners.condition import declare_drift
from stream_learner.learners.cycle import conclude
from stream_learner.learners.example import admit, is_true, is_wrong
from stream_learner.learners.frame import Example, Frame
from stream_learner.learners.hybrid.index.corrections import close, plan
from stream_learner.learners.hybrid.index.emphasis import learn_emphasis, relax
from stream_learner.learners.hybrid.index.metadata import (
    count_values,
    has_room_to_count,
    learn_worth,
)
from stream_learner.learners.hybrid.index.norms import check_norms
from stream_learner.learners.hybrid.index.retrieval import clear
from stream_learner.learners.hybrid.index.rows import update_rows
from stream_learner.learners.hybrid.inputs import train_first
from stream_learner.learners.hybrid.network import Candidates
from stream_learner.learners.hybrid.spelling import spell_label
from stream_learner.learners.hybrid.state import HybridScratch, HybridState, Retrieved
from stream_learner.learners.hybrid.stream.bursts import count_labels, explain_away, in_disorder
from stream_learner.learners.hybrid.stream.drift import (
    DOUBT,
    FORGET,
    NOTHING,
    doubt_all,
    forget,
    watch_labels,
)
from stream_learner.learners.hybrid.stream.feedback import (
    accepts_teach_network,
    count_verdicts,
    damp,
    verdicts_teach_network,
)
from stream_learner.learners.hybrid.stream.repeats import (
    NOT_KEPT,
    History,
    count_repeat,
    keeps_coming,
    remember,
    row_of,
    verdicts_hash,
)
from stream_learner.learners.hybrid.stream.sample import drop, has_room_to_keep, offer

#: A repeat that keeps coming teaches until no score is further than this from its verdict.
TAKEN = 0.15


@step
def has_room(state: HybridState, frame: Frame, example: Example, content: Any) -> bool:
    room, edges = 0, min(len(example.labels), state.options.row_size)
    for feature in example.features:
        room += growth(state.index, feature, edges)
    prints = state.fingerprints
    return (
        reserve(state.index, room)
        and reserve(prints, growth(prints, row_of(prints, content), 1))
        and has_room_to_keep(state)
        and has_room_to_count(state.metadata, frame, example)
    )


@step
def update(
    state: HybridState,
    scratch: HybridScratch,
    frame: Frame,
    example: Example,
    found: Retrieved,
    history: History,
) -> None:
    stream, cell, repeat = state.stream[0], state.fingerprints.cells[history.place], history.repeat
    frame.answers.documents[example.number]["repeat"] = repeat
    count_repeat(stream, repeat, frame.common.learned[0])
    if repeat and (
        not keeps_coming(stream, cell) or _has_taken(scratch.candidates, found, example)
    ):
        clear(scratch.search, found.reached)
        frame.common.learned[0] += 1
        stream["skipped"] += 1
        return
    if not history.new:  # the kept example is out of date, and could not be taken out of the model
        drop(state, cell["kept"])
        cell["kept"] = NOT_KEPT
    created, pruned, lost, kept = _learn(state, scratch, frame, example, found, history)
    if repeat:
        return
    verdicts = verdicts_hash(state.labels, frame.batch, example)
    if not history.place:
        remember(state.fingerprints, state.options.fingerprints, history.content, verdicts, kept)
    elif verdicts != cell["verdicts"]:
        cell["before"], cell["verdicts"], cell["times"] = cell["verdicts"], verdicts, 0
    _watch(state, scratch, frame, example, found)
    churn = min(lost / max(len(example.labels), 1), 1.0)
    conclude(frame, example, created, pruned, churn, cell_count(state.index))


@inline
def _learn(
    state: HybridState,
    scratch: HybridScratch,
    frame: Frame,
    example: Example,
    found: Retrieved,
    history: History,
) -> tuple[int, int, float, int]:
    """Gives what `update_rows` does, and the example's number among the kept ones."""
    search, candidates, teaching = scratch.search, scratch.candidates, scratch.teaching
    stream, count = state.stream[0], found.chosen
    document, places = frame.batch.documents[example.number], frame.work.terms
    terms, weight = frame.batch.terms[document["start"] : document["end"]], document["weight"]
    new, repeat = history.new, history.repeat
    has_metadata = document["metadata"] < document["labels"]
    disorder = in_disorder(stream) and not repeat
    count_verdicts(stream, example, frame.common.learned[0])
    typical = new and (example.complete or verdicts_teach_network(stream))
    if disorder:
        explain_away(state, candidates, count, example)
    if typical and has_metadata:
        learn_worth(state, frame, example, terms, candidates, count)

    admit(frame, example)
    size = plan(teaching, search.sums, candidates, count, example, weight)
    corrections = teaching.corrections[:size]
    clear(search, found.reached)
    if example.complete:
        young = new and stream["clock"] < state.tuning.young
        stream["rehearsals_due"] += state.tuning.rehearsals * (disorder or young)
    elif not repeat:
        balance = damp(stream, corrections, weight)
        stream["rehearsals_due"] += state.tuning.feedback_rehearsals * (1 - balance)
    created, pruned, lost = update_rows(state, search, teaching, example, weight)
    if has_metadata:
        count_values(state.metadata, frame, example, weight)

    # Verdicts have no kept examples to stand in for them, so disorder does not stop them.
    if typical and not (disorder and example.complete):
        features, values = example.features, example.values
        learn_emphasis(state, features, values, terms, places, teaching.gradients, f32(1))
        if stream["clock"] < state.tuning.settled or history.content & 1:
            train_first(state, candidates, count, weight)
    elif new and accepts_teach_network(stream):
        for i, label in enumerate(candidates.labels[:count]):
            candidates.targets[i] = is_true(example, label)
        train_first(state, candidates, count, weight)
    kept = (
        offer(state, example, terms, places, corrections, weight)
        if new and example.complete
        else NOT_KEPT
    )
    close(state, teaching, size)
    relax(state, frame.work.found[: document["given"] - document["start"]])
    for i, label in enumerate(example.labels):
        name = frame.batch.terms[document["labels"] + i]
        spelling = frame.batch.text[name["start"] : name["start"] + name["length"]]
        spell_label(state.labels[label], spelling, name["hash"])
        if not state.labels[label]["born"]:
            state.labels[label]["born"] = (stream["clock"] + 1) & 0xFFFFFFFF
    return created, pruned, lost, kept


@inline
def _watch(
    state: HybridState, scratch: HybridScratch, frame: Frame, example: Example, found: Retrieved
) -> None:
    """Follow the stream, for drift and for bursts."""
    stream, common, action = state.stream[0], frame.common, NOTHING
    stream["clock"] += 1
    if example.complete and state.options.forget:
        true = scratch.teaching.corrections[: len(example.labels)]
        labels = state.labels[: common.labels.size[0]]
        chance = found.chosen / max(len(labels), 1)
        action = watch_labels(state.watch[0], stream["clock"], labels, true, found.known, chance)
    if example.complete or len(example.labels):
        count_labels(state, common, example)
    if stream["clock"] >= stream["next_norms"]:
        check_norms(state, common.features.size[0], common.labels.size[0], scratch.search.sums)
    if action == DOUBT:
        doubt_all(state.index, common.features.size[0])
    elif action == FORGET:
        forget(state, common.features.size[0], common.labels.size[0], scratch.search.sums)
        declare_drift(common.verdict, common.learned[0])


@inline
def _has_taken(candidates: Candidates, found: Retrieved, example: Example) -> bool:
    sure = wrong = 0
    for i, label in enumerate(candidates.labels[: found.chosen]):
        sure += candidates.scores[i] >= 1 - TAKEN and is_true(example, label)
        wrong += candidates.scores[i] > TAKEN and is_wrong(example, label)
    return not wrong and sure == len(example.labels)
