"""The hybrid learner's cycle: retrieve by the index, classify by the network, update both."""

from typing import Any

import numpy as np

from stream_learner.kernels.compile import Array, inline, kernel, step, view
from stream_learner.kernels.machine import prefetch
from stream_learner.kernels.maths import f32
from stream_learner.learners.cycle import answer, confine, given_cut, ready
from stream_learner.learners.example import assemble, look_up, prefetch_slots
from stream_learner.learners.frame import Example, Frame
from stream_learner.learners.hybrid.choice import automatic_cut, note_list
from stream_learner.learners.hybrid.index.emphasis import emphasise
from stream_learner.learners.hybrid.index.metadata import add_lifts, with_values
from stream_learner.learners.hybrid.index.retrieval import LEAST_CANDIDATES, clear, scan
from stream_learner.learners.hybrid.inputs import classify_first, describe
from stream_learner.learners.hybrid.network import Candidates
from stream_learner.learners.hybrid.rerank.stage import learn, rerank
from stream_learner.learners.hybrid.rerank.state import Lexicon, Reranking
from stream_learner.learners.hybrid.rerank.vectors import has_room_for_vectors
from stream_learner.learners.hybrid.spelling import read_openings
from stream_learner.learners.hybrid.state import HybridScratch, HybridState, Retrieved
from stream_learner.learners.hybrid.stream.bursts import follow_run, in_disorder
from stream_learner.learners.hybrid.stream.rehearsal import rehearse
from stream_learner.learners.hybrid.stream.repeats import (
    content_hash,
    prefetch_content,
    recognise,
)
from stream_learner.learners.hybrid.successors import hand_over, watch_successors
from stream_learner.learners.hybrid.update import has_room, update

#: Numba compiles a kernel apart for None, and leaves the second stage out of that.
SecondStage = tuple[Lexicon, Reranking] | None


@kernel
def run(
    state: HybridState,
    scratch: HybridScratch,
    second: SecondStage,
    frame: Frame,
    start: int,
    stop: int,
) -> int:
    search, stream, batch = scratch.search, state.stream[0], frame.batch
    final = scratch.candidates if second is None else second[1].ranking
    # A vector can lift a candidate that the words made little of.
    usual = state.options.candidates
    usual = usual if batch.vectors.shape[1] else min(LEAST_CANDIDATES, usual)
    # A long ranking needs more candidates than learning does, and must not change what is learned.
    deep = max(frame.options[0]["top_k"], usual)
    for number in range(start, stop):
        if not ready(frame, number):
            return number
        document, content = batch.documents[number], np.uint32(0)
        if document["teaches"] and frame.options[0]["learning"]:
            content = content_hash(document, batch.terms)
            prefetch_content(state.fingerprints, content)
        example = _load(state, scratch, frame, number)
        following = batch.documents[min(number + 1, stop - 1)]
        prefetch_slots(frame.common.features, batch.terms[following["start"] : following["labels"]])

        reached, work, known = scan(
            state.index, state.features, search, example.features, example.values, f32(0)
        )
        allowed = confine(frame, number, search.reached[:reached])
        count, ranked = _classify(state, scratch, second, frame, example, (allowed, deep), known)
        answered = _answer(state, scratch, frame, example, final, ranked, work)
        if answered and not example.teaches:
            clear(search, reached)
            continue
        fits = answered and has_room(state, frame, example, content)
        if second is not None:
            fits = fits and has_room_for_vectors(state.vectors, example.labels, second[1].vector)
        if not fits:
            clear(search, reached)
            return number

        # An example that allows no label has had no answer, but teaches as any other.
        unconfined = document["allowed"] and not batch.allowed[document["allowed"]]
        if deep > usual or unconfined:
            sizes = reached if unconfined else allowed, usual
            count, ranked = _classify(state, scratch, second, frame, example, sizes, known)
        history = recognise(state, batch, example, content)
        if example.complete and not history.repeat:
            note_list(state.lists[0], len(example.labels), final.scores[:ranked])
            watch_successors(state, frame, example, final.labels[:ranked], final.scores[:ranked])
        update(state, scratch, frame, example, Retrieved(reached, count, known), history)
        if second is not None:
            learn(state, second[1], frame, example, history.new)
        if stream["rehearsals_due"] >= 1:
            stream["rehearsals_due"] -= 1
            rehearse(state, scratch, frame)
    return stop


@inline
def _load(state: HybridState, scratch: HybridScratch, frame: Frame, number: int) -> Example:
    document, terms = frame.batch.documents[number], _terms(frame, number)
    look_up(frame, number, frame.common.learned[0] - state.stream[0]["skipped"])
    words = terms[: document["given"] - document["start"]]
    for feature in frame.work.found[: len(words)]:
        prefetch(state.features, feature)
    emphasise(state, words, frame.work, scratch.teaching.gradients)
    example = assemble(frame, number, state.tuning.faint * (frame.options[0]["max_words"] > 0))
    if document["metadata"] < document["labels"]:
        example = with_values(state, frame, example, terms)
    for feature in example.features:
        prefetch(state.index.heads, feature)
    read_openings(terms, frame.work.terms[: len(example.features)], frame.batch.text, scratch.text)
    return example


@step
def _classify(
    state: HybridState,
    scratch: HybridScratch,
    second: SecondStage,
    frame: Frame,
    example: Example,
    sizes: tuple[int, int],
    known: Any,
) -> tuple[int, int]:
    """Score the best of the labels reached. Gives the numbers of the first and the last stage's."""
    (reached, least), candidates, number = sizes, scratch.candidates, example.number
    count = describe(state, scratch, reached, least, (len(example.features), known))
    if frame.batch.documents[number]["metadata"] < frame.batch.documents[number]["labels"]:
        add_lifts(state, frame, number, _terms(frame, number), candidates, count)
    classify_first(state, candidates, count)
    if in_disorder(state.stream[0]):
        follow_run(state, frame.common, candidates, count, example)
    if second is None:
        return count, count
    return count, rerank(state, second[0], second[1], frame, number, candidates, count, least)


@inline
def _answer(
    state: HybridState,
    scratch: HybridScratch,
    frame: Frame,
    example: Example,
    final: Candidates,
    count: int,
    work: int,
) -> bool:
    cut, served = given_cut(frame), scratch.answer
    if state.options.automatic:
        cut = automatic_cut(state.lists[0], cut.most, state.options.may_be_single)
    size = hand_over(state, frame, example.number, final.labels[:count], final.scores, served)
    return answer(frame, example, served.labels[:size], served.scores[:size], work, cut)


@view
def _terms(frame: Frame, number: int) -> Array:
    document = frame.batch.documents[number]
    return frame.batch.terms[document["start"] : document["end"]]
