"""The models and journals of every release open whole, answer as well, and go on learning.

A learner that still computes what it did must give equal predictions. The default learner keeps no
old kernel, so its scores may differ, and it is held to its P@1.
"""

import orjson
import pytest
from click.testing import CliRunner

from stream_learner import Model
from stream_learner.cli.main import cli
from tests.releases import contents, texts
from tests.releases.make import JOURNALS, models_of
from tests.releases.release import COMMITS, PRESENT, read_lines, stored_by

ONE, TWO = stored_by(1), stored_by(2)
MODELS = [stored_by(number) / name for number in COMMITS for name in models_of(number)]


def each(folders):
    return pytest.mark.parametrize("folder", folders, ids=lambda f: f"{f.parent.name}-{f.name}")


def in_both(*names):
    return [stored_by(number) / name for number in COMMITS for name in names]


def load(folder, **fields):
    return Model.load(folder / "model", **fields)


def inspect(model, *options):
    done = CliRunner().invoke(
        cli, ["inspect", str(model), "--json", *options], catch_exceptions=False
    )
    return orjson.loads(done.stdout)


def recorded(folder, name):
    (facts,) = read_lines(folder / f"{name}.json")
    return facts


def answers(model, folder):
    return model.predict_many(read_lines(folder.parent / "questions.jsonl"))


def ranked(predictions, top=None):
    return [[entry["label"] for entry in each["ranking"][:top]] for each in predictions]


def p_at_1(model, folder):
    exam = contents.as_taught(folder, texts.exam())
    return contents.p_at_1(model.predict_many(map(texts.question, exam)))


def assert_alike(model, folder, name):
    predictions, frozen = answers(model, folder), read_lines(folder / name)
    assert [each["model"] for each in predictions] == [each["model"] for each in frozen]
    if "hybrid" in folder.name:
        best = zip(ranked(predictions, 1), ranked(frozen, 2), strict=True)
        assert sum(first in before for (first,), before in best) >= 0.9 * len(frozen)
    else:
        assert predictions == frozen


def assert_commands_hold(model, merged=True):
    taught = [{"text": words, "labels": [label]} for label, words in texts.TOPICS.items()]
    model.learn_many(taught)
    labels = {label for ranking in ranked(model.predict_many(taught)) for label in ranking}
    labels -= {"food", "sailing"}  # which only a vocabulary gives
    assert labels - {"colour"} == {"bread", "tea", "software", "travel", "garden", "color"}
    assert ("colour" not in labels) == merged


@each(MODELS)
def test_a_model_keeps_its_settings_and_every_label_word_and_edge(folder):
    frozen, found = recorded(folder, "inspect"), inspect(folder / "model")
    assert frozen["settings"].items() <= found["settings"].items()
    for name in ("learned", "frequent_labels", "defined_labels", "names"):
        assert found.get(name) == frozen.get(name)
    for size in ("features", "labels", "edges", "evictions", "memory_cap"):
        assert found["index"][size] == frozen["index"][size]
    edges = contents.edges(lambda *options: inspect(folder / "model", *options))
    assert edges == recorded(folder, "contents")["labels"]


@each(MODELS)
def test_a_model_answers_as_well_as_it_did(folder):
    assert_alike(load(folder), folder, "predictions.jsonl")
    model = load(folder, **contents.fields_of(folder))
    assert p_at_1(model, folder) >= recorded(folder, "contents")["p_at_1"] - 0.003


@each(MODELS)
def test_a_model_is_saved_again_and_goes_on_learning(folder, tmp_path):
    model = load(folder)
    model.save(tmp_path)
    saved_again = Model.load(tmp_path)
    assert answers(saved_again, folder) == answers(model, folder)
    for copy in (model, saved_again):
        copy.learn_many(read_lines(folder.parent / "later.jsonl"))
    assert saved_again.digest() == model.digest()
    assert_alike(model, folder, "predictions-later.jsonl")

    new = [{"text": f"quasar nebula {n}", "labels": ["stars"]} for n in range(20)]
    mixed = zip(new, texts.documents(20, seed=8), strict=True)
    model.learn_many(document for pair in mixed for document in pair)
    assert ranked([model.predict_one({"text": "a nebula"})], 1) == [["stars"]]


@each([*in_both("hybrid"), TWO / "hybrid-threshold"])
def test_the_stored_threshold_still_chooses_predicted(folder):
    threshold = recorded(folder, "inspect")["settings"]["threshold"]
    for answer in load(folder).predict_many(map(texts.question, texts.exam())):
        for entry in answer["ranking"]:
            if entry["score"] != threshold:  # it is rounded
                assert (entry["label"] in answer["predicted"]) == (entry["score"] > threshold)


def test_a_target_precision_goes_on_from_the_threshold_that_it_had_found():
    folder = TWO / "hybrid-precision"
    frozen = [each["decision"] for each in read_lines(folder / "predictions.jsonl")]
    found = [each["decision"] for each in answers(load(folder), folder)]
    assert "auto" in frozen
    assert sum(now != then for now, then in zip(found, frozen, strict=True)) <= 2


def test_names_ancestors_vectors_and_metadata_still_count():
    model = load(TWO / "hybrid-vocabulary")
    named, sure = model.predict_many([{"text": "a dinghy"}, {"text": texts.TOPICS["tea"]}])
    assert "sailing" in ranked([named])[0]
    assert (sure["predicted"], sure["ranking"][0]["name"]) == (["tea", "food"], "tea")

    exam = [each | {"text": "the"} for each in texts.with_metadata(texts.exam())]

    def true_labels_score(**fields):
        found = load(TWO / "hybrid-vocabulary", **fields).predict_many(map(texts.question, exam))
        return sum(
            entry["score"]
            for answer, document in zip(found, exam, strict=True)
            for entry in answer["ranking"]
            if entry["label"] in document["labels"]
        )

    by_text = true_labels_score()
    assert true_labels_score(vector_field="vector") > 1.1 * by_text
    assert true_labels_score(category_field="desk", number_field="amount") > 2 * by_text


def test_a_model_saved_in_a_burst_says_so_and_gets_over_it(tmp_path):
    folder = TWO / "hybrid-burst"
    assert inspect(folder / "model")["state"] == recorded(folder, "inspect")["state"] == "burst"
    model = load(folder)
    model.learn_many(texts.documents(3000, seed=6))
    model.save(tmp_path)
    assert inspect(tmp_path)["state"] != "burst"
    assert p_at_1(model, folder) >= recorded(folder, "contents")["p_at_1"] - 0.02


@each(in_both("hybrid-ceiling"))
def test_a_ceiling_and_label_commands_still_hold(folder, tmp_path):
    model = load(folder)
    model.learn_many(texts.documents(300, seed=6))
    assert_commands_hold(model)
    model.save(tmp_path)
    sizes = inspect(tmp_path)["index"]
    assert sizes["evictions"] > recorded(folder, "inspect")["index"]["evictions"] > 0
    assert sizes["memory_bytes"] <= sizes["memory_cap"]


@each(in_both(*JOURNALS))
def test_a_daemons_snapshot_opens_as_a_model(folder):
    model = Model.load(folder / "snapshot")
    assert model.learned == 37
    assert ranked(model.predict_many([{"text": texts.TOPICS["tea"]}]), 1) == [["tea"]]


@pytest.mark.broker
@each(in_both(*JOURNALS))
def test_a_journal_is_followed_to_its_end(folder, kafka, tmp_path):
    topic = kafka.topic(f"{kafka.unique()}-journal")
    kafka.produce(topic, [message.encode() for message in read_lines(folder / "messages.jsonl")])
    PRESENT.run("replay", f"kafka://{kafka.address}/{topic}", "--save", tmp_path)
    model = Model.load(tmp_path)
    # That compares `learned` too: examples with `"labels": []` count, and undone ones do not.
    assert_alike(model, folder, "predictions.jsonl")
    assert max(map(len, ranked(answers(model, folder)))) == 3  # it came with the takeover
    if folder.parent != ONE:
        frozen = recorded(folder, "contents")
        labels = contents.edges(lambda *options: inspect(tmp_path, *options))
        for facts in (*labels.values(), *frozen["labels"].values()):
            del facts["features"]  # today's learner may choose other edges
        assert labels == frozen["labels"]
        assert p_at_1(model, folder) >= frozen["p_at_1"] - 0.02
    assert_commands_hold(model, merged="hybrid" in folder.name)
