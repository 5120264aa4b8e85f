"""What `predicted` holds by default, and under --threshold and --single-label."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.choice import best_fixed_f1
from benchmarks.streams.learning import score
from stream_learner.documents.command import Command
from stream_learner.documents.document import Document
from stream_learner.errors import UsageError
from stream_learner.learners.registry import model_settings
from tests.learners.subjects import subjects
from tests.support.examples import trained

STREAM, PROBE = subjects(3000, labels=600), subjects(1000, labels=600, seed=1)
SINGLE = [replace(each, labels=each.labels[:1]) for each in STREAM]
OTHER = [Document(0, f"{d.text.split(':')[1]} q{d.id}", labels=[]) for d in subjects(900, seed=2)]


def test_it_is_never_empty_and_as_good_as_the_best_fixed_threshold():
    engine = trained(STREAM)
    assert engine.predict(PROBE).accepted.min() == 1
    assert score(engine, PROBE)["f1"] > best_fixed_f1(engine, PROBE)[0] - 0.02


def test_it_is_empty_for_a_text_of_which_nothing_is_known():
    assert trained(STREAM[:300]).predict([Document(0, "zzz")]).predicted(0) == []


@pytest.mark.parametrize("examples", [30, 3000])
def test_with_one_label_a_document_it_is_the_top_label(examples):
    answers = trained(SINGLE[:examples]).predict(PROBE)
    assert all(answers.predicted(i) == answers.shown(i)[:1] for i in range(len(PROBE)))


def test_it_follows_a_stream_that_comes_to_give_several_labels():
    engine = trained(SINGLE)
    engine.process(subjects(1000, labels=600, seed=3))
    assert engine.predict(PROBE).accepted.max() > 1


def test_it_may_be_empty_once_many_documents_have_had_no_label():
    mixed = [d for n, each in enumerate(OTHER[:700]) for d in (*STREAM[4 * n : 4 * n + 4], each)]
    assert (trained(mixed).predict(OTHER[700:]).accepted == 0).mean() > 0.7
    assert trained(STREAM + OTHER[:20]).predict(OTHER[700:]).accepted.min() == 1


def test_a_blocked_or_disallowed_top_label_gives_way_to_the_next():
    engine = trained(SINGLE)
    first, second, third, *_ = engine.predict(PROBE[:1]).shown(0)
    assert engine.predict([replace(PROBE[0], allow=[third])]).predicted(0) == [third]
    engine.apply(Command("block", first))
    assert engine.predict(PROBE[:1]).predicted(0) == [second]


def test_examples_that_allow_no_label_teach_as_any_other():
    engine = trained(replace(each, allow=[]) for each in STREAM)
    assert engine.digest() == trained(STREAM).digest()


def test_the_settings_overrule_the_stream_and_change_nothing_that_is_learned():
    several, single = trained(STREAM, single_label=True), trained(SINGLE, single_label=False)
    assert set(several.predict(PROBE).accepted) == {1}
    assert single.predict(PROBE).accepted.max() > 1
    single.reconfigure({"single_label": None, "threshold": 0.05})
    assert single.predict(PROBE).accepted.max() > 1
    single.reconfigure({"single_label": True, "threshold": 0.3})
    assert set(single.predict(PROBE).accepted) == {0, 1}
    assert several.digest() == trained(STREAM, threshold=0.9).digest()


def test_a_single_label_reaches_a_target_precision():
    engine = trained(subjects(6000), single_label=True, target_precision=0.9)
    answers = engine.predict(subjects(2000, seed=1))
    right = answers.hits[answers.starts[:-1][answers.accepted > 0]]
    assert answers.accepted.max() == 1
    assert np.mean(right) > 0.89
    assert answers.accepted.mean() > 0.5


def test_labels_of_less_than_full_weight_teach_but_do_not_estimate_the_precision():
    engine = trained(STREAM, target_precision=0.8)
    before, edges = engine.threshold(), engine.sizes().edges
    answers = engine.predict(PROBE)
    own = [replace(d, labels=answers.shown(i)[:2], weight=0.2) for i, d in enumerate(PROBE)]
    engine.process(own)
    assert engine.threshold() == before
    assert engine.sizes().edges > edges


@pytest.mark.parametrize("threshold", ["1.5", "-1", "automatic"])
def test_a_bad_threshold_is_refused_with_the_choices(threshold):
    with pytest.raises(UsageError, match=r"--threshold .*from 0 to 1, or auto"):
        model_settings(threshold=threshold)
