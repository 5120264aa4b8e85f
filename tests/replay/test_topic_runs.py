"""Replays of real topics: going on from a saved position, and commands from a control topic."""

import json
from contextlib import closing

import pytest
from confluent_kafka import Producer

from stream_learner import Model
from tests.replay.commands import corpus, read, replay, run, write
from tests.support.daemon import flags

pytestmark = pytest.mark.broker


def test_a_model_saved_from_a_topic_goes_on_from_where_it_stopped(kafka, tmp_path):
    topic, documents, model = kafka.topic(), corpus(300), tmp_path / "model"
    source, whole = f"kafka://{kafka.address}/{topic}", write(tmp_path / "all.jsonl", documents)

    def offsets():
        return json.loads(run("inspect", model, "--json").out)["offsets"]

    kafka.produce(topic, documents[:200])
    replay(source, "--save", model)
    assert offsets() == {topic: {"0": 200}}
    assert replay(source, "--resume", model)["learned"] == 200, "nothing new is no error"

    kafka.produce(topic, documents[200:])
    assert replay(source, "--resume", model, "--save", model)["digest"] == replay(whole)["digest"]
    replay(whole, "--resume", model, "--save", model)
    assert offsets() == {topic: {"0": 300}}, "learning a file forgets no position"


def test_a_saved_position_does_not_pass_a_topic_of_which_where_took_nothing(kafka, tmp_path):
    kafka.produce(topic := kafka.topic(), corpus(30))
    words = [f"kafka://{kafka.address}/{topic}", "--save", model := tmp_path / "model"]
    replay(*words)
    kafka.produce(topic, corpus(30, seed=1))
    said = run("replay", *words, "--resume", model, "--where", "id == 'x'", status=1).err
    assert "--where passes none" in said
    assert replay(*words, "--resume", model)["learned"] == 60


def test_a_model_that_goes_on_from_a_topic_has_learned_what_was_held_out(kafka, tmp_path):
    kafka.produce(topic := kafka.topic(), corpus(300))
    words = [f"kafka://{kafka.address}/{topic}", "--holdout", 0.2]
    tested, saved = replay(*words), replay(*words, "--save", tmp_path / "model")
    assert tested["learned"] < saved["learned"] == 300
    assert saved["test"] == tested["test"]
    assert Model.load(tmp_path / "model").digest() == saved["digest"]


def test_a_grid_reads_the_same_topic_in_each_process(kafka):
    topic = kafka.topic(partitions=3)
    kafka.produce(topic, corpus(300))
    summary = replay(f"kafka://{kafka.address}/{topic}", "--grid", "top-k=1,2", "--jobs", 2)
    first, second, *_ = summary["grid"]
    assert (first["learned"], first["digest"]) == (300, second["digest"])


def test_a_control_topics_commands_act_at_their_record_time(kafka, tmp_path):
    data, control = (kafka.topic(config={"retention.ms": "-1"}) for _ in range(2))
    with closing(Producer(kafka.config)) as producer:
        for time in (10, 20, 30, 40):
            producer.produce(data, '{"text": "green", "labels": ["tea"]}', timestamp=time)
        producer.produce(control, '{"action": "block", "label": "tea"}', timestamp=25)
        producer.produce(control, "{oops", timestamp=26)
        producer.produce(control, '{"action": "unblock", "label": "tea"}', timestamp=35)
        assert producer.flush(60) == 0
    summary = replay(
        *(f"kafka://{kafka.address}/{data}", "--control", f"kafka://{kafka.address}/{control}"),
        *("--predictions", tmp_path / "out"),
    )
    assert [len(each["ranking"]) for each in read(tmp_path / "out")] == [0, 1, 0, 1]
    assert summary["rejected"] == 1


def test_a_journal_gives_the_learners_model_with_its_commands_and_ceilings(kafka, spawn, tmp_path):
    name, topic, output, state = kafka.unique(), kafka.topic(), kafka.topic(), tmp_path / "state"
    address = {"brokers": kafka.address, "name": name}
    settings = address | {"input": topic, "output": output, "state_dir": state, "join_window": 10}
    journal = f"kafka://{kafka.address}/{name}-journal"

    kafka.produce(topic, corpus(600))
    first = spawn(**settings, top_k=3).wait_ready()
    kafka.read(output, at_least=600)
    run("labels", "merge", "l1", "l0", *flags(**address))
    first.wait_for(lambda: first.metric("label_commands_total"), "merging")
    assert first.stop() == 0
    replay(journal, "--save", tmp_path / "early")

    late = [{"id": "a", "text": "w2x0"}, {"id": "a", "accept": ["l2"], "reject": ["l1"]}]
    kafka.produce(topic, [*late, *corpus(600, seed=1)])
    second = spawn(**settings, max_memory="128KiB", accept_data_loss=True).wait_ready()
    kafka.read(output, at_least=1201)
    assert second.stop() == 0

    learner = json.loads(run("inspect", state / "snapshots", "--json").out)
    assert learner["learned"] == 1201
    assert learner["index"]["evictions"] > 0
    for start in ((), ("--resume", tmp_path / "early")):
        summary = replay(journal, *start)
        assert (summary["digest"], summary["settings"]) == (learner["digest"], learner["settings"])
    other = replay(journal, "--learner", "recall")
    assert (other["learned"], other["settings"]["learner"]) == (1201, "recall")
