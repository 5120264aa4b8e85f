"""From release 2 to the present code, on a real broker, as docs/operations.md tells it."""

from collections import Counter

import pytest

from stream_learner import Model
from tests.releases import texts
from tests.releases.release import install
from tests.support import audit
from tests.support.deployment import Deployment

# The old release compiles its own kernels, which one worker does once.
pytestmark = [pytest.mark.broker, pytest.mark.xdist_group("upgrade"), pytest.mark.timeout(900)]


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return install(2, tmp_path_factory.mktemp("release")).daemon


@pytest.fixture
def site(kafka, tmp_path):
    with Deployment(kafka, tmp_path) as site:
        yield site
    for daemon in site.daemons:
        print(daemon.log[-3000:])  # shown if the test failed


def wait_learned(daemon, count):
    daemon.wait_for(
        lambda: daemon.ready and daemon.status()["learned"] == count, f"{count} learned"
    )


def ids(records):
    return Counter(record["id"] for record in records)


def test_predictors_go_first_and_a_learner_killed_in_mid_stream_is_taken_over(old, site, kafka):
    first, document_first, label_first, backlog = (
        list(texts.documents(count, seed)) for seed, count in enumerate([100, 20, 20, 4000])
    )
    for document in [*first, *backlog][::5]:  # which the two releases read differently
        document["text"] = f"<p>{document['text']}</p>"
    settings = {"join_window": 10_000, "snapshot_interval": 1}
    learner = site.learner(**old, **settings, batch_size=20)
    predictors = [site.predictor(follow, follow=follow) for follow in ("snapshots", "journal")]
    for half in (first[:50], first[50:]):
        kafka.produce(site.documents, half)
        for daemon in (learner, *predictors):
            wait_learned(daemon, first.index(half[-1]) + 1)
    kafka.produce(site.queries, map(texts.question, first))
    assert {each["model"]["learned"] for each in kafka.read(site.replies, 100)} == {100}

    waiting = [*map(texts.question, document_first), *map(texts.late_label, label_first)]
    kafka.produce(site.documents, waiting)
    kafka.read(site.answers, at_least=120)
    kafka.produce(site.documents, backlog)
    learner.wait_for(lambda: learner.metric("learned_documents_total") > 200, "some of the backlog")
    learner.kill()
    learner = site.learner(**settings).wait_ready()
    assert learner.metric("takeovers_total") > 1
    arriving = [*map(texts.late_label, document_first), *map(texts.question, label_first)]
    kafka.produce(site.documents, arriving)

    everything = [*first, *document_first, *label_first, *backlog]
    for daemon in (learner, *predictors):
        wait_learned(daemon, len(everything))
    assert learner.metric("learned_documents_total") > 40, "the kill came after the backlog"
    kafka.produce(site.queries, map(texts.question, label_first))
    assert ids(kafka.read(site.replies, 120)) == ids(first + label_first)
    assert learner.stop() == 0
    assert ids(kafka.read(site.answers)) == ids(everything)
    assert kafka.read(site.dead_letters) == []
    journaled = audit.journal_examples(kafka, site.journal)
    assert sorted(map(taught, journaled)) == sorted(map(taught, everything))
    model = Model.load(site.store.location)
    assert model.learned == len(everything)
    assert model.predict_one({"text": texts.TOPICS["tea"]})["predicted"] == ["tea"]
    assert not any("digest differs" in each.log for each in predictors)


def taught(document):
    return document["id"], document["text"], document["labels"]
