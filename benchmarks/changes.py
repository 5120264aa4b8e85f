"""How soon the default learner takes up a label that replaces another, or that has only a name.

python -m benchmarks.changes DATA
"""

import re
import sys
from collections import Counter
from dataclasses import replace
from itertools import islice
from statistics import mean

from benchmarks.common import arguments, write_result
from benchmarks.streams.__main__ import parts
from benchmarks.streams.orders import Documents, common_labels
from benchmarks.vocabulary import learned, own_spellings
from stream_learner.documents.vocabulary import Definition
from stream_learner.model.engine import Engine

SUCCESSOR = "successor"
#: The places, among the commonest labels, of those that are replaced.
RANKS = (1, 5, 20)
CHECKED = (*range(2, 30, 2), *range(30, 101, 10), 200, 300)
LATE_LABELS = 20


def replaced(train: Documents, test: Documents, old: str) -> dict:
    """The label gets another name after two thirds of the stream. Gives the share of its answers
    that the successor has, by the examples since."""
    start = 2 * len(train) // 3
    engine = learned(train[:start])
    before = engine.predict(test)
    asked = [each for i, each in enumerate(test) if old in before.predicted(i)]
    rest = [
        replace(each, labels=[SUCCESSOR if label == old else label for label in each.labels])
        for each in train[start:]
    ]
    ends = [i + 1 for i, each in enumerate(rest) if SUCCESSOR in each.labels]
    shares, done = {}, 0
    for examples in (n for n in CHECKED if n <= len(ends)):
        engine.process(rest[done : ends[examples - 1]])
        done, answers = ends[examples - 1], engine.predict(asked)
        shares[examples] = mean(SUCCESSOR in answers.predicted(i) for i in range(len(asked)))
    half = next((n for n, share in shares.items() if share >= 0.5), None)
    return {
        "half_after": half,
        "least_since": min(s for n, s in shares.items() if n >= (half or 0)),
    }


def spelled_out(label: str, text: str) -> bool:
    return f" {_words(label)} " in f" {_words(text)} "


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.lower()))


def defined_late(train: Documents, test: Documents, with_vocabulary: bool) -> dict:
    """Some labels are kept from a model, and then defined by their own spelling."""
    spelled = Counter(x for each in test for x in each.labels if spelled_out(x, each.text))
    late = {label for label, _ in islice(spelled.most_common(), 0, 2 * LATE_LABELS, 2)}
    train = [replace(each, labels=[x for x in each.labels if x not in late]) for each in train]
    train = [each for each in train if each.labels]
    engine = learned(train, own_spellings(train) if with_vocabulary else ())
    others = [each for each in test if not late.intersection(each.labels)]
    before = _top_right(engine, others)
    engine.define([Definition(label) for label in sorted(late)])
    asked = [(d, x) for d in test for x in d.labels if x in late and spelled_out(x, d.text)]
    answers = engine.predict([document for document, _ in asked])
    return {
        "r_at_5": mean(label in answers.shown(i) for i, (_, label) in enumerate(asked)),
        "predicted": mean(label in answers.predicted(i) for i, (_, label) in enumerate(asked)),
        "others_before": before,
        "others_after": _top_right(engine, others),
    }


def _top_right(engine: Engine, test: Documents) -> float:
    answers = engine.predict(test)
    return mean(any(x in each.labels for x in answers.shown(i)[:1]) for i, each in enumerate(test))


def tables(successors: dict, late: dict) -> list[dict]:
    return [
        {
            "title": "A label that replaces another",
            "method": "After two thirds of the training part, one label always comes under a new "
            "name. Of the test documents for which the old one was predicted, half have the new "
            "one after so many of its examples. In brackets is the least share from then on.",
            "columns": ["set", *(f"the label of rank {rank}" for rank in RANKS)],
            "rows": [
                [name, *(f"{f['half_after'] or 'never'} ({f['least_since']:.0%})" for f in found)]
                for name, found in successors.items()
            ],
        },
        {
            "title": "Labels that are defined after training",
            "method": f"Up to {LATE_LABELS} labels are kept from the model, and then defined by "
            "their own spelling. It is asked the test documents that have one and spell it out. "
            "The last columns are P@1 on the documents that have none of them.",
            "columns": ["set", "R@5", "predicted", "the others, before", "after"],
            "rows": [[name, *found.values()] for name, found in late.items()],
        },
    ]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--held-out", action="store_true", help="leave the test parts unread")
    options, successors, late = parser.parse_args(), {}, {}
    for name in ("cooking", "tib", "banking77"):
        train, test = parts(options.data, name, options.held_out)
        common = common_labels(train)
        successors[name] = [replaced(train, test, common[rank - 1]) for rank in RANKS]
    for name in ("cooking", "tate", "clinc150"):
        train, test = parts(options.data, name, options.held_out)
        late[name] = defined_late(train, test, False)
        late[f"{name}, with a vocabulary"] = defined_late(train, test, True)
    print(successors, late, file=sys.stderr)
    if not options.held_out:
        results = {"successors": successors, "late": late, "tables": tables(successors, late)}
        write_result("changes", results, options.results)


if __name__ == "__main__":
    main()
