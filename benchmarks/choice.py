"""How good the default `predicted` is: against the best fixed threshold, and against a linear SVM.

python -m benchmarks.choice DATA
"""

import sys

import numpy as np

from benchmarks.common import arguments, write_result
from benchmarks.passes import load
from benchmarks.streams.learning import learn, score
from benchmarks.streams.orders import Documents
from stream_learner.model.engine import Engine

SEVERAL = ("cooking", "wordnet", "tib", "tate")
SINGLE = [(name, part) for name in ("banking77", "clinc150") for part in ("train", "train10")]


def best_fixed_f1(engine: Engine, test: Documents) -> tuple[float, float]:
    """The highest micro F1 that any one threshold gives, and that threshold."""
    answers = engine.predict(test, depth=engine.settings.candidates)
    order = np.argsort(-answers.scores, kind="stable")
    f1 = 2 * np.cumsum(answers.hits[order]) / (np.arange(len(order)) + 1 + answers.true.sum())
    return float(f1.max()), float(answers.scores[order[f1.argmax()]])


def several(train: Documents, test: Documents) -> list[float]:
    engine = learn(train)[0]
    empty = float(np.mean(engine.predict(test).accepted == 0))
    chosen, best = score(engine, test)["f1"], best_fixed_f1(engine, test)
    engine.reconfigure({"threshold": 0.5})
    return [float(chosen), empty, *best, float(score(engine, test)["f1"])]


def single(train: Documents, test: Documents) -> list[float]:
    engine = learn(train)[0]
    answers = engine.predict(test)
    exact = np.mean([answers.predicted(i) == each.labels for i, each in enumerate(test)])
    return [float(exact), float(score(engine, test)["p_at_1"]), svm(train, test)]


def svm(train: Documents, test: Documents) -> float:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.svm import LinearSVC

    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    model = make_pipeline(make_union(words, letters), LinearSVC(random_state=0))
    model.fit([each.text for each in train], [each.labels[0] for each in train])
    return float(model.score([each.text for each in test], [each.labels[0] for each in test]))


def main() -> None:
    options = arguments(__doc__).parse_args()

    def parts(name: str, part: str = "train") -> tuple[Documents, Documents]:
        return load(options.data, name, part), load(options.data, name, "test")

    tables = [
        {
            "title": "Several labels a document",
            "method": "Micro F1 of `predicted` on the test part, after one pass. The best fixed "
            "threshold is found in hindsight, on the test part itself.",
            "columns": ["set", "auto", "share empty", "best fixed", "at", "`--threshold 0.5`"],
            "rows": [[name, *several(*parts(name))] for name in SEVERAL],
        },
        {
            "title": "One label a document",
            "method": "The share of the test part that is answered rightly. The peer is "
            "scikit-learn's `LinearSVC` on tf-idf words, pairs and runs of two to five letters.",
            "columns": ["set", "examples", "`predicted`", "top label", "linear SVM"],
            "rows": [
                [name, "all" if part == "train" else "ten a label", *single(*parts(name, part))]
                for name, part in SINGLE
            ],
        },
    ]
    print(*(row for table in tables for row in table["rows"]), sep="\n", file=sys.stderr)
    write_result("choice", {"tables": tables}, options.results)


if __name__ == "__main__":
    main()
