"""What a candidate's names say about a text, as inputs of the network."""

from typing import Any

import numpy as np

from stream_learner.kernels.compile import Array, inline, step
from stream_learner.kernels.maths import f32, log
from stream_learner.kernels.rows import Rows, row
from stream_learner.learners.hybrid.rerank import state as s
from stream_learner.learners.hybrid.rerank.matching import (
    PRIOR_MATCHES,
    PRIOR_TRUE,
    earliness,
    trust,
)
from stream_learner.learners.hybrid.rerank.state import Reranking
from stream_learner.learners.hybrid.spelling import Text, share_in_text

#: So many of a label's names are compared with the text gram by gram, besides one that matched.
COMPARED_NAMES = 8
#: The names of so many leading candidates say which of the later ones are related to them.
LEADERS = 5
#: The share of a name that a document of its label usually holds.
USUAL_HABIT = f32(0.6)
_HABIT_MEMORY = 64
_EARLY = np.array([0, *(4 / (4 + 255 - near) for near in range(1, 256))], f32)

#: The logit that names alone give, until the network has learned better.
_GUESS = {
    s.ONE: -7.5,
    s.REPEATS: 0.7,
    s.TRUST: 1.5,
    s.SHARING: -0.9,
    s.NESTED: -1.0,
    s.PRIORITY: 1.6,
    s.RIVALS: -1.0,
    s.LETTERS: 1.1,
    s.QUALIFIED: -1.7,
    s.QUALIFIER_SHARE: 1.8,
    s.SHARE: 4.0,
    s.TITLE_SHARE: 1.0,
    s.EARLY_SHARE: 0.5,
    s.TITLE_COVER: 1.0,
}
_GUESS_WEIGHTS = np.array([_GUESS.get(place, 0) for place in range(s.GUESS)], f32)


@step
def describe_names(names: Rows, rarity: Array, scratch: Reranking, count: int) -> None:
    """The candidates come best first, and have the first stage's scores."""
    text, matches, ranking = scratch.text, scratch.matches, scratch.ranking
    found, top_priority, best_share = matches.found[: matches.sizes[0]["matches"]], f32(0), f32(0)
    for match in found:
        top_priority = max(top_priority, match["priority"])
    rivals = f32(0.5) * log(f32(len(found) + 1)) - f32(1)
    for i, label in enumerate(ranking.labels[:count]):
        own, inputs = row(names, label), ranking.inputs[i]
        if not len(own):
            continue
        first = closest = np.int64(names.heads[label]["start"])
        for j, name in enumerate(own[:COMPARED_NAMES]):
            if _compare(name, rarity, text, matches.related, inputs):
                closest = first + j
        place = matches.marks[label]["match"]
        if place:
            closest = np.int64(found[place - 1]["name"])
            if closest - first >= COMPARED_NAMES:
                _compare(names.cells[closest], rarity, text, matches.related, inputs)
            _describe_match(found[place - 1], names.cells[closest], text, top_priority, inputs)
        _describe_name(names.cells[closest], text.nearness, inputs)
        inputs[s.RIVALS], inputs[s.HABIT] = rivals, f32(2) * own[0]["habit"]
        best_share = max(best_share, inputs[s.EARLY_SHARE])
        if i < LEADERS:
            _relate(own, matches.related, np.uint8(f32(255) * ranking.scores[i]))
    for i, label in enumerate(ranking.labels[:count]):
        ranking.inputs[i, s.BEHIND_BEST] = ranking.inputs[i, s.EARLY_SHARE] - best_share
        if i < LEADERS:
            for name in row(names, label)[:COMPARED_NAMES]:
                for j in range(name["core"]):
                    matches.related[name["grams"][j]] = 0


@inline
def guess(inputs: Array) -> Any:
    logit = f32(0)
    for place in range(s.GUESS):
        logit += _GUESS_WEIGHTS[place] * inputs[place]
    return logit


@step
def note_habit(own: Array, nearness: Array, examples: float, weight: Any) -> None:
    """Some labels are nearly always spelled out in their documents, and others never."""
    share = f32(0)
    for name in own[:COMPARED_NAMES]:
        share = max(share, share_in_text(name["grams"], 0, name["core"], nearness))
    rate = weight / f32(min(examples, _HABIT_MEMORY) + 1)
    own[0]["habit"] += rate * (share - USUAL_HABIT - own[0]["habit"])


@inline
def _compare(name: Any, rarity: Array, text: Text, related: Array, inputs: Array) -> bool:
    """Each input keeps its best over the label's names. Gives whether this name is the closest."""
    whole = present = in_title = title_grams = shared = repeated = np.int64(0)
    early, title = f32(0), 255 - text.sizes[0]["title"]
    for i in range(name["core"]):
        gram = name["grams"][i]
        near, weight = np.int64(text.nearness[gram]), np.int64(rarity[gram])
        leader = np.int64(related[gram])
        whole, present = whole + weight, present + weight * (near > 0)
        in_title, early = in_title + weight * (near > title), early + _EARLY[near]
        title_grams += near > title
        shared, repeated = shared + leader, repeated + leader * (near > 0)
    size, share = f32(max(name["core"], 1)), f32(present) / max(f32(whole), f32(1))
    closest = share > inputs[s.SHARE]
    cover = min(f32(title_grams) / f32(text.sizes[0]["title_letters"] + 1), f32(1))
    _raise(inputs, s.SHARE, share)
    _raise(inputs, s.TITLE_SHARE, f32(in_title) / max(f32(whole), f32(1)))
    _raise(inputs, s.EARLY_SHARE, early / size)
    _raise(inputs, s.TITLE_COVER, cover)
    _raise(inputs, s.RELATED, f32(shared) / (f32(128) * size))
    _raise(inputs, s.REDUNDANT, f32(repeated) / (f32(128) * size))
    return bool(closest)


@inline
def _describe_match(match: Any, name: Any, text: Text, top_priority: Any, inputs: Array) -> None:
    inputs[s.MATCHED], inputs[s.NESTED] = 1, match["nested"]
    inputs[s.EARLY], inputs[s.IN_TITLE] = earliness(match), match["first"] < text.sizes[0]["title"]
    inputs[s.REPEATS], inputs[s.SHARING] = log(f32(match["repeats"])), log(f32(match["sharing"]))
    inputs[s.TRUST] = f32(0.5) * log(trust(name) * (PRIOR_MATCHES / PRIOR_TRUE))
    inputs[s.TRIALS] = f32(0.25) * log(name["matches"] + f32(1))
    inputs[s.PRIORITY] = np.sqrt(match["priority"] / (top_priority + f32(1e-9)))


@inline
def _describe_name(name: Any, nearness: Array, inputs: Array) -> None:
    inputs[s.LETTERS] = log(f32(min(name["letters"], 32)) / f32(8) + f32(0.1))
    inputs[s.WORDS] = f32(0.5) * f32(min(name["words"], 4) - 1)
    inputs[s.QUALIFIED] = name["size"] > name["core"]
    inputs[s.QUALIFIER_SHARE] = share_in_text(name["grams"], name["core"], name["size"], nearness)


@inline
def _relate(own: Array, related: Array, score: Any) -> None:
    for name in own[:COMPARED_NAMES]:
        for i in range(name["core"]):
            gram = name["grams"][i]
            related[gram] = max(related[gram], score)


@inline
def _raise(inputs: Array, place: int, value: Any) -> None:
    inputs[place] = max(inputs[place], value)
