"""The kernel against the literal algorithm, and against what section 2.3 proves of it."""

import random
from collections import Counter

import numpy as np
import orjson
import pytest

from stream_learner.documents.command import Command
from stream_learner.documents.document import Document
from stream_learner.errors import UsageError
from stream_learner.learners.recall.kernel import MOST_PAIRS
from stream_learner.model.spelling import feature_names, label_names
from tests.learners.slow_recall import SlowRecall
from tests.learners.twins import featured
from tests.support.examples import messages, trained

VARIANTS = [
    {},
    {"tolerance": 0},
    {"tolerance": 3},
    {"tolerance": 3, "initial_weight": "unit", "index_rate": 2},
    {"tolerance": 3, "normalise": False},
    {"tolerance": 3, "index_rate": 5, "inclusion_threshold": 0.6},  # promotions pass the maximum
    {"tolerance": 3, "min_df": 3},
    {"tolerance": 3, "committee": 3},
    {"tolerance": 3, "classifier": "winnow"},
    {"tolerance": 3, "classifier": "winnow", "committee": 2},
    {"tolerance": 3, "classifier": "none"},
    {"tolerance": 3, "classifier_warm_up": 200},
    {"index": False},
]


def recall(documents=(), **settings):
    return trained(documents, learner="recall", **settings)


def edges(engine):
    state = engine.state
    features, labels, weights = state.learner.links(state.own, state.counts)
    pairs = zip(feature_names(state, features), label_names(state, labels), strict=True)
    return dict(zip(pairs, weights.tolist(), strict=True))


def assert_same_course(engine, twin, documents):
    got = engine.process(documents)
    measures = np.stack([got.work, got.fp, got.fn, got.promotions, got.demotions], axis=1)
    for number, document in enumerate(documents):
        scores, expected = twin.process(document)
        assert dict(got.ranking(number)) == scores
        assert set(got.predicted(number)) == {label for label in scores if scores[label] > 0}
        assert tuple(measures[number]) == expected
    assert edges(engine) == twin.edges()
    assert engine.sizes().edges == len(twin.edges())


@pytest.mark.parametrize(("seed", "settings"), list(enumerate(VARIANTS)), ids=str)
def test_the_kernel_agrees_with_figure_3_edge_for_edge(seed, settings):
    engine = recall(top_k=1000, **settings)
    assert_same_course(engine, SlowRecall(engine.settings), featured(600, labels=150, seed=seed))


@pytest.mark.parametrize("committee", [1, 3])
def test_it_still_agrees_after_labels_are_retired_and_features_evicted(committee):
    documents = featured(900, labels=150)
    engine = recall(top_k=1000, tolerance=3, committee=committee)
    twin = SlowRecall(engine.settings)
    assert_same_course(engine, twin, documents[:500])

    retired = {"c0", "c7"}
    for label in sorted(retired):
        engine.apply(Command("retire", label))
    engine.reconfigure({"max_memory": engine.sizes().memory_bytes * 9 // 10})
    engine.reconfigure({"max_memory": None})
    state = engine.state
    features = set(feature_names(state, np.arange(state.counts.features)))
    labels = set(label_names(state, np.arange(state.counts.labels)))
    assert len(features) < 0.8 * len(twin.df)
    assert not labels & retired

    twin.df = Counter({feature: twin.df[feature] for feature in features})
    for feature, concepts in twin.cover.items():
        concepts &= labels if feature in features else set()
    classifiers = [(concept, weights) for (concept, _), weights in twin.classifiers.items()]
    for concept, weights in [*twin.vectors.items(), *classifiers]:
        for feature in weights.keys() - (features if concept in labels else set()):
            del weights[feature]
    rest = [each for each in documents[500:] if not retired & {*each.labels, *each.rejected}]
    assert_same_course(engine, twin, rest)


def test_pure_features_give_a_perfect_cover_within_the_bounds_of_section_2_3():
    concepts, pure, length = 12, 4, 5
    choose = random.Random(0)
    documents = []
    for number in range(12_000):
        concept = choose.randrange(concepts)
        names = [f"noise{each}" for each in choose.sample(range(30), length - 1)]
        names.append(f"pure{concept}.{choose.randrange(pure)}")
        documents.append(Document(number, None, dict.fromkeys(names, 1), [f"c{concept}"]))

    engine = recall(tolerance=0, initial_weight="unit", classifier="none", top_k=concepts)
    got = engine.process(documents)
    promotions, demotions = Counter(), Counter()
    for number in np.flatnonzero(got.promotions + got.demotions):
        retrieved, true = set(got.predicted(number)), set(documents[number].labels)
        promotions.update(true - retrieved)
        demotions.update(retrieved - true)
    assert (promotions.total(), demotions.total()) == (got.promotions.sum(), got.demotions.sum())
    assert 0 < max(promotions.values()) <= pure
    assert 0 < max(demotions.values()) <= 13 * pure * length

    assert edges(engine).keys() == {
        (f"pure{concept}.{each}", f"c{concept}")
        for concept in range(concepts)
        for each in range(pure)
    }
    settled = engine.predict(documents)
    assert (settled.fp.sum(), settled.fn.sum()) == (0, 0)


def test_an_update_leaves_the_rest_of_the_vector_alone_while_its_maximum_stands():
    engine = recall([Document(0, "own shared", labels=["a"])], tolerance=0)
    vectors = engine.state.own.vectors
    own = vectors.cells[vectors.heads["start"][0] :][:1]
    own["weight"] = 4  # a pass over the vector would divide this
    engine.process([Document(0, "shared", labels=[])] * 20 + [Document(0, "new", labels=["a"])])
    assert engine.measures().totals["demotions"] == 13
    assert edges(engine) == {("own", "a"): 4, ("new", "a"): 1}


def test_a_long_text_with_many_labels_adds_a_bounded_number_of_weights():
    text = " ".join(f"word{number}" for number in range(5000))
    engine = recall([Document(0, text, labels=[f"label{number}" for number in range(2000)])])
    assert MOST_PAIRS / 2 < engine.sizes().edges <= MOST_PAIRS
    assert engine.predict([Document(0, text)]).accepted[0] == 1024


def test_an_explanation_adds_up_to_the_score():
    for settings in ({"committee": 3}, {"classifier": "none"}):
        engine = recall([Document(0, "rye bread", labels=["bread"])] * 5, **settings)
        got = engine.predict([Document(0, "rye bread soup", explain=True)])
        (entry,) = orjson.loads(messages(got, [0])[0])["ranking"]
        assert sum(word["weight"] for word in entry["words"]) == pytest.approx(entry["score"], 1e-3)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"tolerance": -1}, "--tolerance"),
        ({"tolerance": "high"}, "--tolerance .*auto"),
        ({"tolerance_max": 50}, "--tolerance-max has no use unless --tolerance is auto"),
        ({"tolerance": "auto", "tolerance_min": 60, "tolerance_max": 50}, "--tolerance-min"),
        ({"index": False, "tolerance": 5}, "--tolerance has no use with --no-index"),
        ({"index": False, "classifier": "none"}, "--no-index"),
        ({"classifier": "none", "committee": 3}, "--committee has no use"),
        ({"index_rate": 1}, "--index-rate"),
    ],
)
def test_settings_that_make_no_sense_are_refused_by_name(settings, complaint):
    with pytest.raises(UsageError, match=complaint):
        recall(**settings)
