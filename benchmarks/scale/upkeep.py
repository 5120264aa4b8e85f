"""Times the recovery of a saved model and each of its pauses, in a process that holds nothing else.

`python -m benchmarks.scale.upkeep MODEL COPY TAIL` prints one JSON object.
"""

import json
import sys
from pathlib import Path

from benchmarks.common import MIB, Clock, read_documents
from benchmarks.scoring import accuracy
from stream_learner.documents.document import Document
from stream_learner.kernels.compile import kernel
from stream_learner.kernels.storage import Reserve
from stream_learner.learners.hybrid.stream.drift import doubt_all, forget
from stream_learner.learners.registry import create_learner
from stream_learner.model import memory
from stream_learner.model.engine import Engine
from stream_learner.snapshots import load_model, save_model


def main(model: str, copy: str, tail: str) -> None:
    rows = list(read_documents(Path(tail)))
    documents = [Document(None, row["text"]) for row in rows]

    clock = Clock()
    engine = clock.run("recovery_seconds", lambda: Engine.restore(load_model(model)[0]))
    clock.run("recovery_seconds", engine.predict, documents[:1])
    predictions = engine.predict(documents)
    rankings = [[label for label, _ in predictions.ranking(i)] for i in range(len(rows))]
    report = {
        "tail_p_at_1": accuracy(rankings, [row["labels"] for row in rows])["p_at_1"],
        "counted_bytes": engine.sizes().memory_bytes,
    }

    # As in the daemon, the copy's pages are touched before the stream stops.
    image = clock.run("pause_seconds", engine.capture, Reserve(engine.state.copy_bytes() + MIB))
    clock.run("write_seconds", save_model, copy, image)
    del image

    engine.compile()
    state, ceiling = engine.state, report["counted_bytes"] - 1024
    state.use(create_learner(engine.settings.model_copy(update={"max_memory": ceiling})))
    if not clock.run("eviction_seconds", memory.evict, state):
        raise RuntimeError("nothing was evicted")

    sums = state.learner.scratch(state.counts.labels, 0)[0].search.sums
    doubt, discount = kernel(doubt_all.py_func), kernel(forget.py_func)
    doubt(state.own.index, 0)  # these two compile
    discount(state.own, 0, 0, sums)
    clock.run("doubt_seconds", doubt, state.own.index, state.counts.features)
    clock.run("forget_seconds", discount, state.own, *state.counts, sums)
    print(json.dumps(report | clock))


if __name__ == "__main__":
    main(*sys.argv[1:])
