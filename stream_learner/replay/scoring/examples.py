"""The labels that cost most mistakes, each with a document that shows the mistake.

The latest example of each kind is kept: in a progressive run the first would only show a label
that the model had not met yet.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stream_learner.documents.document import Document
from stream_learner.documents.markup import visible_text
from stream_learner.replay.scoring.labels import LabelTable
from stream_learner.replay.scoring.outcomes import Outcomes

_WORST = 10
_EXCERPT = 160  # characters
_SHOWN_LABELS = 4


@dataclass(frozen=True, slots=True)
class Mistake:
    text: str
    true: list[str]
    predicted: list[str]


@dataclass(frozen=True)
class WorstLabel:
    label: str
    true: int
    missed: int
    wrong: int
    f1: float
    missed_example: Mistake | None
    wrong_example: Mistake | None


def excerpt(document: Document) -> str:
    text = visible_text(document.text or "") or " ".join(document.features or ())
    return text if len(text) <= _EXCERPT else text[:_EXCERPT] + "…"


def _few(labels: Sequence[str]) -> list[str]:
    return [*labels[:_SHOWN_LABELS], "…"] if len(labels) > _SHOWN_LABELS else list(labels)


class ExampleTally:
    def __init__(self) -> None:
        self._missed: dict[str, Mistake] = {}
        self._wrong: dict[str, Mistake] = {}

    def add(self, outcomes: Outcomes) -> None:
        names = outcomes.labels
        columns = (outcomes.starts(), outcomes.accepted)
        for document, start, accepted in zip(
            outcomes.documents, *(column.tolist() for column in columns), strict=True
        ):
            true, predicted = set(document.labels or ()), set(names[start : start + accepted])
            if true == predicted:
                continue
            example = Mistake(
                excerpt(document),
                _few(document.labels or ()),
                _few(names[start : start + accepted]),
            )
            self._missed.update(dict.fromkeys(true - predicted, example))
            self._wrong.update(dict.fromkeys(predicted - true, example))

    def worst(self, table: LabelTable) -> list[WorstLabel]:
        missed, wrong = table.true - table.accepted_true, table.accepted - table.accepted_true
        f1 = table.f1
        # By mistakes alone the commonest labels would lead however well they do; by F1 alone,
        # thousands of labels seen once would tie. The product finds those worth mending.
        cost = (missed + wrong) * (1 - f1) ** 2
        return [
            WorstLabel(
                label=table.names[row],
                true=int(table.true[row]),
                missed=int(missed[row]),
                wrong=int(wrong[row]),
                f1=float(f1[row]),
                missed_example=self._missed.get(table.names[row]),
                wrong_example=self._wrong.get(table.names[row]),
            )
            for row in np.argsort(-cost, kind="stable")[:_WORST]
            if cost[row] > 0
        ]
