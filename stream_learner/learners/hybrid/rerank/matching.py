"""Finds the labels whose names stand in a text, whole or nearly, and counts which were right."""

from typing import Any

import numpy as np

from stream_learner.documents.tokens import WORD, ZONES_A_CLAUSE
from stream_learner.kernels.compile import Array, inline, step
from stream_learner.kernels.machine import prefetch
from stream_learner.kernels.maths import f32, log
from stream_learner.kernels.rows import Rows, row
from stream_learner.kernels.top import pack, packed_id, select_top
from stream_learner.learners.cycle import allows
from stream_learner.learners.example import is_true, is_wrong
from stream_learner.learners.frame import Example, Frame
from stream_learner.learners.hybrid.rerank.lexicon import (
    BUCKET,
    LOW_HALF,
    after,
    bucket_of,
    hint_of,
    home,
)
from stream_learner.learners.hybrid.rerank.state import (
    MOST_MATCHES,
    PHRASE_WORDS,
    Lexicon,
    Matches,
    Reranking,
)
from stream_learner.learners.hybrid.spelling import Text, with_word

#: The title is the first clause, up to this many words.
TITLE_WORDS = 24
#: Fragments are looked up in the title, or in this many words if it is shorter.
LEAD_WORDS = 8
#: A nearly matching name needs this share of its grams in the text.
LEAST_SHARE = f32(0.4)
#: An untried name is taken to have been true this often in so many matches.
PRIOR_TRUE, PRIOR_MATCHES = f32(0.1), f32(2)
#: A name's counts are halved here, so that its trust follows a change.
_MOST_TRIALS = f32(1024)
_USUAL_PROBES = 5
# What a label's mark says besides 0: that it is a candidate, or is being considered.
TAKEN, _CONSIDERED = 1, 2


@step
def find_title(frame: Frame, number: int, text: Text) -> None:
    sizes, document = text.sizes[0], frame.batch.documents[number]
    title = min(sizes["words"], TITLE_WORDS)
    for term in frame.batch.terms[document["start"] : document["given"]]:
        if term["position"] >= title or (term["kind"] == WORD and term["zone"] >= ZONES_A_CLAUSE):
            title = min(title, int(np.int64(term["position"])))
            break
    sizes["title"] = title
    sizes["title_letters"] = title + _grams_before(text, sizes["grams"], title)


@step
def find_whole(names: Rows, lexicon: Lexicon, text: Text, matches: Matches) -> None:
    """Note each name that stands in the text, and mark its label with the best of them."""
    slots = lexicon.phrases
    phrases = matches.phrases[: _hinted_phrases(lexicon.hints, text, matches.phrases)]
    for phrase in phrases:
        prefetch(slots, home(slots, phrase["hash"]))
        prefetch(slots, home(slots, phrase["hash"]) + _USUAL_PROBES)
    count = covered = 0
    for i in range(_keep_filed(names, slots, matches, phrases) - 1, -1, -1):
        phrase = phrases[i]
        place, nested, known = np.int64(phrase["slot"]), phrase["end"] <= covered, count
        covered = max(covered, phrase["end"])
        for _ in range(phrase["labels"]):
            while (slots[place] ^ phrase["hash"]) > LOW_HALF:
                place = after(slots, place)
            label, place = np.int64(slots[place] & LOW_HALF) - 1, after(slots, place)
            count = _note(matches, count, label, phrase["hash"], phrase["start"], nested)
        for j in range(known, count):
            matches.found[j]["sharing"] = count - known
    matches.sizes[0]["matches"] = count
    for match in matches.found[:count]:
        match["name"] = names.heads[match["label"]]["start"]
        prefetch_names(names, match["label"])
    for i, match in enumerate(matches.found[:count]):
        for j, name in enumerate(row(names, match["label"])):
            if name["phrase"] == match["phrase"]:
                match["name"] += j
                break
        match["priority"] = _priority(match, names.cells[match["name"]])
        mark = matches.marks[match["label"]]
        if (
            not match["previous"]
            or match["priority"] > matches.found[mark["match"] - 1]["priority"]
        ):
            mark["match"] = i + 1


@step
def add_whole(frame: Frame, number: int, scratch: Reranking, count: int, most: int) -> int:
    """Add the most promising matches to the `count` candidates; gives the new count."""
    matches, size = scratch.matches, 0
    for i, match in enumerate(matches.found[: matches.sizes[0]["matches"]]):
        mark = matches.marks[match["label"]]
        if mark["match"] == i + 1 and not mark["taken"] and allows(frame, number, match["label"]):
            matches.keys[size] = pack(match["priority"], match["label"])
            size += 1
    return _take_best(scratch, size, count, most)


@step
def add_near(
    names: Rows,
    lexicon: Lexicon,
    frame: Frame,
    number: int,
    scratch: Reranking,
    count: int,
    most: int,
) -> int:
    """The same for names that share a fragment with the start of the text."""
    text, matches, fragments = scratch.text, scratch.matches, lexicon.fragments
    lead, size = max(text.sizes[0]["title"], LEAD_WORDS), 0
    grams = _grams_before(text, text.sizes[0]["grams"] - 1, lead)
    for i in range(grams):
        prefetch(fragments, bucket_of(fragments, text.grams[i], text.grams[i + 1]))
    for i in range(grams):
        bucket = bucket_of(fragments, text.grams[i], text.grams[i + 1])
        for j in range(BUCKET):
            entry = fragments[bucket, j]
            label = entry["label"] - 1
            fits = entry["gram"] == text.grams[i] and label >= 0
            if fits and text.nearness[entry["check"]] and not matches.marks[label]["taken"]:
                matches.marks[label]["taken"], matches.keys[size] = _CONSIDERED, label
                prefetch(names.heads, label)
                size += 1
    for label in matches.keys[:size]:
        prefetch_names(names, label)
    near = 0
    for label in matches.keys[:size]:
        matches.marks[label]["taken"], best = 0, f32(0)
        for name in row(names, label):
            best = max(best, _near_priority(name, lexicon.rarity, text.nearness, lead))
        if best > 0 and allows(frame, number, label):
            matches.keys[near] = pack(best, label)
            near += 1
    return _take_best(scratch, near, count, most)


@step
def count_matches(names: Rows, matches: Array, example: Example, weight: Any) -> None:
    for match in matches:
        name, true = names.cells[match["name"]], is_true(example, match["label"])
        if true or is_wrong(example, match["label"]):
            kept = f32(0.5 if name["matches"] > _MOST_TRIALS else 1)
            name["matches"] = kept * name["matches"] + weight
            left = kept * name["true"]
            name["true"] = (left if left > 1e-6 else f32(0)) + weight * f32(true)


@inline
def trust(name: Any) -> Any:
    """The chance that the label applies when this name matches."""
    return (name["true"] + PRIOR_TRUE) / (name["matches"] + PRIOR_MATCHES)


@inline
def earliness(match: Any) -> Any:
    return f32(8) / f32(8 + match["first"])


@inline
def prefetch_names(names: Rows, label: Any) -> None:
    """Three cache lines, which hold the first name and most of the second."""
    start = names.heads[label]["start"]
    prefetch(names.cells, start)
    prefetch(names.cells[start]["grams"], 16)
    prefetch(names.cells[start]["grams"], 48)


@inline
def _keep_filed(names: Rows, slots: Array, matches: Matches, phrases: Array) -> int:
    """Move those that some label has to the front; gives their number."""
    size = 0
    for phrase in phrases:
        place = first = home(slots, phrase["hash"])
        labels = 0
        while slots[place]:
            same = (slots[place] ^ phrase["hash"]) <= LOW_HALF
            label = np.int64(slots[place] & LOW_HALF) * same - 1
            prefetch(names.heads, label)
            prefetch(matches.marks, label)
            first = first if labels else place
            labels, place = labels + same, after(slots, place)
        kept = phrases[size]
        kept["hash"], kept["start"], kept["end"] = phrase["hash"], phrase["start"], phrase["end"]
        kept["slot"], kept["labels"] = first, labels
        size += labels > 0
    return size


@inline
def _grams_before(text: Text, most: int, word: int) -> int:
    grams = 0
    while grams < most and text.positions[grams] < word:
        grams += 1
    return grams


@inline
def _hinted_phrases(hints: Array, text: Text, phrases: Array) -> int:
    """List them from the last start to the first, and from one start the shortest first."""
    words, size = text.sizes[0]["words"], 0
    for word in text.words[:words]:
        prefetch(hints, home(hints, word))
    for start in range(words - 1, -1, -1):
        code, absent = np.uint64(0), ~hints[home(hints, text.words[start])]
        for end in range(start + 1, min(start + PHRASE_WORDS, words) + 1):
            code = with_word(code, text.words[np.uint32(end - 1)])
            phrase = phrases[size]
            phrase["hash"], phrase["start"], phrase["end"] = code, start, end
            size += not hint_of(code) & absent
    return size


@inline
def _note(matches: Matches, count: int, label: Any, phrase: Any, start: int, nested: bool) -> int:
    mark = matches.marks[label]
    place = np.int64(mark["match"])
    while place and matches.found[place - 1]["phrase"] != phrase:
        place = np.int64(matches.found[place - 1]["previous"])
    if place:
        match = matches.found[place - 1]
        match["repeats"], match["nested"] = match["repeats"] + 1, match["nested"] and nested
    elif count < MOST_MATCHES:
        match = matches.found[count]
        match["phrase"], match["label"], match["previous"] = phrase, label, mark["match"]
        match["first"], match["repeats"], match["nested"] = start, 1, nested
        count += 1
        mark["match"] = count
    return count


@inline
def _priority(match: Any, name: Any) -> Any:
    letters = f32(min(name["letters"], 20))
    priority = letters * np.sqrt(letters / f32(match["sharing"])) * trust(name)
    priority *= (f32(1) + log(f32(match["repeats"]))) * (f32(0.15) + earliness(match))
    priority *= f32(0.4 if match["nested"] else 1)
    return priority * f32(0.3 if name["size"] > name["core"] else 1)


@inline
def _near_priority(name: Any, rarity: Array, nearness: Array, lead: int) -> Any:
    whole = present = np.int64(0)
    for i in range(name["core"]):
        gram = name["grams"][i]
        near, weight = np.int64(nearness[gram]), np.int64(rarity[gram])
        whole += weight
        present += weight * (2 * (near > 0) + (near > 255 - lead))
    share = f32(present) / max(f32(3 * whole), f32(1))
    return share * share * share * np.sqrt(f32(present)) * f32(share >= LEAST_SHARE)


@inline
def _take_best(scratch: Reranking, size: int, count: int, most: int) -> int:
    keys = scratch.matches.keys
    for key in keys[: select_top(keys, size, most)]:
        scratch.ranking.labels[count] = packed_id(key)
        scratch.matches.marks[packed_id(key)]["taken"] = TAKEN
        count += 1
    return count
