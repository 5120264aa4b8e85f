"""Doubtful input stops a new stream before it commits, and is dead-lettered in a running one."""

import pytest

from stream_learner.errors import Failure
from stream_learner.formats.survey import ENOUGH_WHILE_RUNNING
from tests.daemon.rig import documents
from tests.daemon.test_retry import retry
from tests.replay.commands import run

pytestmark = pytest.mark.broker

NA = {"id": "na", "text": "north", "labels": "NA"}


def unlabelled(count, first=0):
    return [{"id": each["id"], "text": each["text"]} for each in documents(count, first)]


def test_a_new_stream_stops_at_every_start_until_it_is_settled(rig):
    with rig.run():
        pass
    rig.send([*documents(300), NA])
    for _ in range(2):
        with pytest.raises(Failure, match=r"offset 300: 'NA'.*--missing-label.*--as-is markers"):
            rig.run(batch_size=50).result()
    assert rig.answers() == rig.dead_letters() == rig.entries() == []
    source = f"kafka://{rig.kafka.address}/{rig.input}"
    assert "offset 300: 'NA'" in run("replay", source, status=1).err
    with rig.run(missing_label="NA"):
        rig.answers(301)
    assert rig.model().learned == 300


@pytest.mark.parametrize("first", [documents(3), unlabelled(3)], ids=["labelled", "unlabelled"])
def test_a_running_stream_sets_one_aside_whatever_restarts_and_it_can_be_retried(rig, first):
    rig.send(first)
    with rig.run():
        rig.answers(3)
        rig.send([NA])
        rig.dead_letters(1)
    for count, settings in (2, {}), (3, {"limit_labels": 50}):
        rig.send([NA, {"text": "odd", "tags": ["a"]}])
        with rig.run(**settings):
            assert [each["reason"] for each in rig.dead_letters(count)] == ["doubtful"] * count
    with rig.run(as_is="markers") as daemon:
        retry(rig, "--reason", "doubtful")
        daemon.wait_learned(3)


def test_the_first_record_of_a_quiet_topic_does_not_stop_a_running_stream(rig):
    fixes = rig.kafka.topic()
    settings = {"input": [rig.input, fixes], "join_window": 10}
    rig.send(documents(3))
    with rig.run(**settings) as daemon:
        daemon.wait_learned(3)
    rig.kafka.produce(fixes, [{"id": "d0", "labels": ["None"]}])
    with rig.run(**settings):
        assert rig.dead_letters(1)[0]["reason"] == "doubtful"


@pytest.mark.parametrize("trained", [False, True])
@pytest.mark.parametrize(
    ("wrong", "refusal"),
    [
        ({"labels_field": "lables"}, "Give --labels-field 'labels'"),
        ({"where": "id == 'x'"}, "--where passes none"),
    ],
)
def test_a_wrong_setting_commits_nothing(rig, wrong, refusal, trained):
    if trained:
        rig.send(documents(5, first=100))
        with rig.run() as daemon:
            daemon.wait_learned(5)
    rig.send(documents(30))
    with pytest.raises(Failure, match=refusal):
        rig.run(**wrong).result()
    with rig.run() as daemon:
        daemon.wait_learned(30)


def test_a_few_records_that_where_passes_over_wait_while_commands_go_on(rig):
    rig.send(documents(3))
    with rig.run(where="id == 'x'"):
        rig.command("retire", "unheard-of")
        rig.dead_letters(1)
    with rig.run() as daemon:
        daemon.wait_learned(3)


def test_a_stream_with_no_labels_yet_runs(rig):
    rig.send(each | {"tenant": "acme"} for each in unlabelled(300))
    with rig.run(labels_field="tags") as daemon:
        rig.answers(300)
        rig.send([{"text": "green", "tags": []}, {"text": "leaf", "tags": ["tea"]}])
        daemon.wait_learned(1)
    assert rig.model().learned == 1


def test_another_flag_casts_no_doubt_on_a_labels_field_that_has_served(rig):
    rig.send(documents(3))
    with rig.run() as daemon:
        daemon.wait_learned(3)
    for count in 13, 23:
        rig.send(each | {"category": "web"} for each in unlabelled(10))
        with rig.run(missing_label="NA"):
            rig.answers(count)


def test_a_trained_model_knows_the_labels_field_of_a_topic_with_no_stage(rig, tmp_path):
    rig.send(documents(3))
    run("replay", f"kafka://{rig.kafka.address}/{rig.input}", "--save", tmp_path / "model")
    for count in 10, 20:
        rig.send(each | {"category": "web"} for each in unlabelled(10))
        with rig.run(resume=str(tmp_path / "model")):
            rig.answers(count)


@pytest.mark.parametrize("restart", [False, True])
def test_a_misspelt_labels_field_stops_a_stream_whose_labels_start_late(rig, restart):
    tagged = [{"text": each["text"], "tags": each["labels"]} for each in documents(200)]
    rig.send(unlabelled(2100))
    daemon = rig.run(labels_field="tgas")
    rig.answers(2100)
    if restart:
        daemon.end()
    rig.send(tagged)
    with pytest.raises(Failure, match="Give --labels-field 'tags'"):
        (rig.run(labels_field="tgas") if restart else daemon).result()
    with rig.run(labels_field="tags") as daemon:
        daemon.wait_learned(200 - ENOUGH_WHILE_RUNNING + 1)


def test_the_key_is_an_id_only_when_asked_for(rig):
    tickets = [{"ticket": n, "text": f"word{n}"} for n in (1, 2)]
    fixes = [{"ticket": n, "labels": [f"label{n}"]} for n in (1, 2)]
    rig.send_records({"key": b"acme", "value": each} for each in tickets + fixes)
    with pytest.raises(Failure, match=r"no id.*'ticket'.*--id-field.*'\$key'"):
        rig.run(join_window=10).result()
    with rig.run(join_window=10, id_field="ticket") as daemon:
        daemon.wait_learned(2)
        rig.send_records([{"key": b"acme", "value": {"text": "no ticket"}}])
        assert rig.answers(3)[2]["id"] == f"{rig.input}:0:4"
    with rig.run(join_window=10, id_field="$key") as daemon:
        values = {"text": "keyed"}, {"labels": ["late"]}
        rig.send_records({"key": b"t9", "value": value} for value in values)
        daemon.wait_learned(1)
    learned = [(each.text, each.labels) for each in rig.entries()]
    assert learned == [("word1", ["label1"]), ("word2", ["label2"]), ("keyed", ["late"])]
