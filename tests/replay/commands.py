"""A small, imperfectly learnable corpus, and the command line run inside the test's process."""

import io
import json
import random
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest import mock

from stream_learner.cli.main import main


def corpus(size, seed=0, labels=90, least=1):
    """Labels of Zipf frequency, each with words of its own that a document may lack.

    A document has at `least` so many labels.
    """
    generator = random.Random(seed)
    weights = [1 / rank for rank in range(1, labels + 1)]
    documents, texts = [], set()
    for number in range(size):
        count = max(generator.choice([0, 1, 1, 1, 2, 2, 3, 3, 7]), least)
        true = sorted(set(generator.choices(range(labels), weights, k=count)))
        words = [f"w{label}x{generator.randrange(3)}" for label in true if generator.random() < 0.8]
        words += [f"w{generator.randrange(labels)}x0", f"noise{generator.randrange(40)}"]
        names = [f"l{label}" for label in true]
        if frozenset(words) in texts:  # a repeat would be neither learned nor scored
            words.append(f"noise{number}")
        texts.add(frozenset(words))
        documents.append({"id": f"{seed}-{number}", "text": " ".join(words), "labels": names})
    return documents


def write(path, messages):
    path.write_text("".join(json.dumps(message) + "\n" for message in messages), "utf-8")
    return path


def read(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


@dataclass
class Finished:
    status: int
    out: str
    err: str

    def lines(self):
        return [json.loads(line) for line in self.out.split("\n") if line]


def run(*arguments, status=0):
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    argv = ["stream-learner", *map(str, arguments)]
    with mock.patch.object(sys, "argv", argv), redirect_stdout(out), redirect_stderr(err):
        try:
            main()
        except SystemExit as exit:
            finished = Finished(exit.code, out.buffer.getvalue().decode(), err.getvalue())
    assert finished.status == status, finished.err
    return finished


def replay(*arguments):
    (summary,) = run("replay", *arguments, "--json").lines()
    return summary


def answers(predictions):
    """Predictions without the parts that say where and when they were made."""
    return [(each["id"], each["ranking"], each["predicted"]) for each in predictions]
