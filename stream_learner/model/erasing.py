"""Removes a text's own words from a model that cannot be rebuilt without that text."""

from collections.abc import Collection
from itertools import product

import numpy as np

from stream_learner.documents.batch import make_batch
from stream_learner.documents.document import Document
from stream_learner.learners.registry import model_settings
from stream_learner.model.state import State


def word_hashes(text: str) -> list[str]:
    """Of every feature that a model may have made of it, whatever its settings. Sorted, so that
    they tell nothing of the order of the words."""
    hashes: set[int] = set()
    for stems, plain, markup in product((False, True), repeat=3):
        recipe = {"stems": stems, "plain_words": plain, "word_pairs": True, "pair_span": 0}
        settings = model_settings().model_copy(update=recipe | {"keep_markup": markup})
        hashes.update(make_batch([Document(None, text)], settings).terms["hash"].tolist())
    return [f"{each:016x}" for each in sorted(hashes)]


def drop_unique(state: State, hashes: Collection[str]) -> int:
    """Deletes those of these features that only one document had, and counts them."""
    entries = state.entries("features")
    wanted = np.array([int(each, 16) for each in hashes], np.uint64)
    doomed = np.isin(entries["hash"], wanted) & (entries["count"] <= 1)
    if doomed.any():
        state.keep({"features": ~doomed})
    return int(doomed.sum())
