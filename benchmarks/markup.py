"""Is HTML learned as well as its text, and does looking for it cost plain text any time?"""

import tempfile
from pathlib import Path

from benchmarks.common import arguments, data_file, read_documents, write_documents, write_result
from stream_learner import Model
from stream_learner.documents.markup import visible_text
from tests.releases.release import PRESENT, install
from tests.support.mail import WRAPPERS

ROUNDS = 3
#: Run by each release. It prints the least CPU time, in µs a document, of the step that differs.
TOKENISING = """
import json, sys, time, timeit
from stream_learner.documents.batch import make_batch
from stream_learner.documents.document import Document
from stream_learner.learners.registry import model_settings
documents = [Document(0, json.loads(line)["text"]) for line in open(sys.argv[1], "rb")]
batches = [documents[start : start + 1000] for start in range(0, len(documents), 1000)]
settings = model_settings()
least = (
    min(timeit.repeat(lambda: make_batch(batch, settings), "", time.process_time, 7, 1))
    for batch in batches
)
print(sum(least) / len(documents) * 1e6)
"""


def wrapped(documents: list[dict], name: str) -> list[dict]:
    wrap = WRAPPERS.get(name, str)
    return [each | {"text": wrap(each["text"])} for each in documents]


def p_at_1(train: list[dict], *tests: list[dict], **settings: object) -> list[str]:
    model = Model(**settings)
    model.learn_many(train)

    def score(test: list[dict]) -> float:
        pairs = zip(model.predict_many(test), test, strict=True)
        hits = [top["label"] in each["labels"] for a, each in pairs for top in a["ranking"][:1]]
        return sum(hits) / len(test)

    return [f"{score(test):.4f}" for test in tests]


def accuracy(data: Path) -> dict:
    train, test = (list(read_documents(data_file(data, "banking77", p))) for p in ("train", "test"))
    names = ["plain", *WRAPPERS]
    tests = [wrapped(test, name) for name in names]
    from_plain, kept = p_at_1(train, *tests), p_at_1(train, *tests, keep_markup=True)
    rows = [
        [name, from_plain[i], *p_at_1(wrapped(train, name), tests[i], test), kept[i]]
        for i, name in enumerate(names)
    ]
    return {
        "title": "HTML against plain text",
        "method": "P@1 on banking77, with each text put in the HTML of `tests/support/mail.py`. "
        "A heading says what was learned, and then what was asked.",
        "columns": ["HTML", "plain, HTML", "HTML, HTML", "HTML, plain", "plain, `--keep-markup`"],
        "rows": rows,
    }


def times(data: Path, folder: Path) -> dict:
    releases, rows = (install(2, folder / "release"), PRESENT), []
    cases = [
        ("cooking", "plain"),
        ("tib", "plain"),
        ("cooking", "helpdesk"),
        ("cooking", "outlook"),
    ]
    for name, wrapper in cases:
        documents = read_documents(data_file(data, name, "test"))
        plain = [each for each in documents if visible_text(each["text"]) == each["text"]]
        source = write_documents(folder / "texts.jsonl", wrapped(plain[:3000], wrapper))
        rounds = [
            [float(each.python("-c", TOKENISING, source).stdout) for each in releases]
            for _ in range(ROUNDS)
        ]
        rows.append(
            [f"{name}, {wrapper}", *(f"{min(each):.2f}" for each in zip(*rounds, strict=True))]
        )
    return {
        "title": "The time to find a text's words",
        "method": "CPU time in µs a document, in batches of 1,000. Release 2 reads tags as words.",
        "columns": ["texts", "release 2", "this release"],
        "rows": rows,
    }


def main() -> None:
    args = arguments(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        tables = [accuracy(args.data), times(args.data, Path(folder))]
    for row in (row for table in tables for row in table["rows"]):
        print(*row, sep=" | ")
    write_result("markup", {"tables": tables}, args.results)


if __name__ == "__main__":
    main()
