"""P@1 at every age of a model that learns a steady stream of few words, such as log lines.

python -m benchmarks.ageing
"""

import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from benchmarks.common import arguments, write_result
from stream_learner.documents.columns import Columns
from stream_learner.documents.strings import Lists, Strings
from stream_learner.learners.registry import model_settings
from stream_learner.model.engine import Engine

BATCH, PROBE = 20_000, 100_000
AGES = (0.1, 0.3, 1, 2, 3, 6, 10, 15, 20, 25, 30)  # millions
_LETTERS = 6


class Stream(NamedTuple):
    """Labels have shares 1/k, and equal parts of the words. Each word of a document is its
    label's own with chance `own`, and otherwise any."""

    labels: int
    words: int
    length: int
    own: float
    identifier: bool = False  # whether each document also has a word that never comes again

    def documents(self, count: int, random: np.random.Generator) -> Columns:
        shares, each = 1 / np.arange(1, self.labels + 1), self.words // self.labels
        labels = random.choice(self.labels, count, p=shares / shares.sum())
        shape = count, self.length
        words = np.where(
            random.random(shape) < self.own,
            each * labels[:, None] + random.integers(each, size=shape),
            random.integers(self.words, size=shape),
        )
        if self.identifier:
            words = np.column_stack([words, random.integers(26**_LETTERS, size=count)])
        names = _spelled(labels[:, None] + self.words, "-")
        lists = Lists(names, np.arange(count + 1))
        return Columns([None] * count, _spelled(words, " "), lists, np.ones(count, np.bool_))


STREAMS = {
    "150 words": Stream(labels=10, words=150, length=8, own=0.3),
    "100 words": Stream(labels=5, words=100, length=5, own=0.4),
    "5,000 words": Stream(labels=100, words=5000, length=10, own=0.25),
}


def _spelled(numbers: np.ndarray, end: str) -> Strings:
    """A string for each row, with a word of letters for each number."""
    letters = np.full((*numbers.shape, _LETTERS + 1), ord(end), np.uint8)
    for place in range(_LETTERS):
        letters[..., place] = ord("a") + numbers // 26**place % 26
    data = np.frombuffer(letters.tobytes(), np.uint8)  # read-only, as the kernels expect
    return Strings(data, np.arange(len(numbers) + 1) * letters[0].size)


def precision(engine: Engine, probe: Columns) -> float:
    answers = engine.predict(probe)
    starts = answers.starts
    return float(answers.hits[starts[:-1][starts[:-1] < starts[1:]]].sum() / len(probe))


def by_age(engine: Engine, stream: Stream, ages=AGES, seed: int = 0) -> Iterator[float]:
    """P@1 on the same unseen documents, after each number of millions more."""
    probe = stream.documents(PROBE, np.random.default_rng(1_000_000))
    random, learned = np.random.default_rng(seed), 0
    for age in ages:
        while learned < age * 1e6:
            learned += len(engine.process(stream.documents(BATCH, random)))
        yield precision(engine, probe)


def main() -> None:
    options = arguments(__doc__, data=False).parse_args()
    results = {}
    for name, stream in STREAMS.items():
        engine = Engine(model_settings(max_memory="2GiB"))
        results[name] = list(by_age(engine, stream))
        print(name, results[name], file=sys.stderr)
    table = {
        "title": "Accuracy by age",
        "method": f"P@1 on {PROBE:,} unseen documents of a generated stream, after so many "
        "millions. The last column is the largest fall from an earlier age, in points.",
        "columns": ["stream", *map(str, AGES), "fall"],
        "rows": [
            [name, *found, f"{100 * (np.maximum.accumulate(found) - found).max():.2f}"]
            for name, found in results.items()
        ],
    }
    write_result("ageing", {"streams": results, "tables": [table]}, options.results)


if __name__ == "__main__":
    main()
