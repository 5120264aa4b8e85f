"""Answers from a model that stands still, on one thread or several, always in input order.

The calling thread reads and parses, which holds the interpreter's lock. The pool tokenises,
predicts and writes JSON, in kernels that release it. A further thread hands the answers on. So none
is held back while the reader waits for a person's next line, and a worker with a short block does
not wait for one with a long block. With one thread there is no pool at all.
"""

import sys
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import compress
from typing import BinaryIO

from stream_learner.amounts import counted
from stream_learner.documents.columns import fully_labelled, ids_of, names_a_label, of_full_weight
from stream_learner.documents.predictions import Predictions
from stream_learner.errors import naming
from stream_learner.formats import encoder
from stream_learner.model.engine import Engine
from stream_learner.pipeline.steps import Use
from stream_learner.replay.enriching import Enricher
from stream_learner.replay.scoring.outcomes import Outcomes
from stream_learner.replay.scoring.scorer import Scorer
from stream_learner.replay.steps import Turn, fitting, joined
from stream_learner.settings.join import JoinSettings
from stream_learner.sources import Block, RejectionLog, Source

Answer = tuple[Turn, Predictions, bytes]


@dataclass
class Receiver:
    """Writes the answers of one reading, or scores them, or both."""

    output: BinaryIO | None
    scorer: Scorer | None = None
    enricher: Enricher | None = None
    scores_repeats: bool = False
    repeats: int = 0  # that were not scored
    saw_documents: bool = False
    saw_labels: bool = False

    def lines(self, turn: Turn, predictions: Predictions) -> bytes:
        """The answers, as JSON Lines. Any thread may call this at any time."""
        block, step = turn
        if not self.output:
            return b""
        answered, sources = step.used_to(Use.ANSWER), block.sources()
        ids = list(compress(ids_of(step.documents), answered.tolist()))
        rows = step.rows[answered].tolist()
        answers = encoder.Answers(predictions.only(answered), ids, [sources[row] for row in rows])
        if self.enricher:
            return self.enricher.lines(block, rows, encoder.messages(answers))
        return encoder.lines(answers)

    def take(self, engine: Engine, turn: Turn, predictions: Predictions, lines: bytes) -> None:
        """One call at a time, in input order."""
        if self.output:
            with naming(str(getattr(self.output, "name", "the predictions"))):
                self.output.write(lines)
                self.output.flush()
        if self.scorer is None:
            return
        documents = turn.step.documents
        self.saw_documents = True
        self.saw_labels = self.saw_labels or names_a_label(documents)
        scored = fully_labelled(documents) & turn.step.used_to(Use.SCORE)
        if not self.scores_repeats:
            self.repeats += int((scored & predictions.repeats).sum())
            scored &= ~predictions.repeats
        trusted = of_full_weight(documents)[scored]
        if not scored.all():
            # Only these need the documents, and making objects of them is slow.
            needed = scored.any() and (self.scorer.full or turn.step.links)
            documents = list(compress(documents, scored.tolist())) if needed else []
        outcomes = Outcomes(engine.with_current_names(documents), predictions.only(scored))
        outcomes.trusted = trusted
        if turn.step.links:
            outcomes.use_served()
        self.scorer.add(outcomes, probabilities=engine.probabilities)


def predict_steps(
    engine: Engine, turns: Iterable[Turn], receiver: Receiver, *, threads: int, depth: int = 0
) -> None:
    def answer(turn: Turn) -> Answer:
        predictions = engine.predict(turn.step.documents, depth=depth)
        return turn, predictions, receiver.lines(turn, predictions)

    def hand_on(answered: Future[Answer], earlier: Future[None] | None) -> None:
        if earlier:
            earlier.result()  # nothing is written after a failure
        receiver.take(engine, *answered.result())

    turns = (turn for turn in turns if turn.step.documents)
    if threads == 1:
        for turn in turns:
            receiver.take(engine, *answer(turn))
        return
    running: deque[Future[None]] = deque()
    with ThreadPoolExecutor(threads, "predict") as pool, ThreadPoolExecutor(1, "write") as writer:
        for turn in turns:
            earlier = running[-1] if running else None
            running.append(writer.submit(hand_on, pool.submit(answer, turn), earlier))
            if len(running) > 2 * threads:
                running.popleft().result()
        for future in running:
            future.result()


def predict_source(
    engine: Engine, source: Source, receiver: Receiver, *, threads: int, explain: bool
) -> None:
    rejection_log = RejectionLog()

    def blocks() -> Iterator[Block]:
        for block in source.batches():
            rejection_log.take(block)
            if explain:
                block.documents = [replace(each, explain=True) for each in block.documents]
            yield block

    turns = joined(blocks(), JoinSettings(), rejection_log.reject)
    turns = fitting(turns, lambda: engine, rejection_log.reject, learning=False)
    predict_steps(engine, turns, receiver, threads=threads)
    if rejection_log.passed_over:
        print(
            f"--where passed over {counted(rejection_log.passed_over, 'record')}", file=sys.stderr
        )
