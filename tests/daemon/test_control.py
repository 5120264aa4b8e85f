import shutil

import pytest

from tests.daemon.rig import cli, documents
from tests.replay.commands import run, write

pytestmark = pytest.mark.broker


def test_commands_go_through_the_journal_and_refusals_are_reported(rig, caplog):
    caplog.set_level("INFO", "stream_learner")

    def labels(*words):
        return cli("labels", *words, "--brokers", rig.kafka.address, "--name", rig.name)

    assert "check --name" in labels("retire", "label1").stderr
    rig.send(documents(100))
    with rig.run() as daemon:
        daemon.wait_learned(100)
        assert labels("rename", "label1", "first", "--wait", "100").stdout == "Applied.\n"
        refused = labels("retire", "unheard-of", "--wait", "100")
        assert refused.returncode == 1 and "no label 'unheard-of'" in refused.stderr
        rig.kafka.produce(f"{rig.name}-control", [{"text": "a document", "labels": ["x"]}])
        assert [each["reason"] for each in rig.dead_letters(2)] == ["unknown_label", "bad_command"]
        assert labels("retire", "unheard-of", "--wait", "100").returncode == 1
    logged = [getattr(line, "action", "") or getattr(line, "reason", "") for line in caplog.records]
    assert list(filter(None, logged)) == ["rename", "unknown_label", "bad_command"]
    assert labels("block", "label2", "--wait", "0").stdout.startswith("Queued")
    rig.send([{"text": "word1"}, {"text": "word2"}])
    with rig.run():
        renamed, blocked = rig.answers(102)[-2:]
    assert renamed["ranking"][0]["label"] == "first"
    assert "label2" not in [each["label"] for each in blocked["ranking"]]

    digest = rig.model().digest()
    shutil.rmtree(rig.state)
    with rig.run():
        pass
    assert rig.model().digest() == digest


def test_no_command_reports_success_while_no_learner_runs(rig, tmp_path):
    rig.send(documents(30))
    with rig.run() as daemon:
        daemon.wait_learned(30)
    place = ("--brokers", rig.kafka.address, "--name", rig.name, "--wait", 0.2)
    rows = [{"label": f"new{n}", "names": ["a long name " * 20]} for n in range(2000)]
    for words, message in (
        (("labels", "define", write(tmp_path / "large", rows)), "no label was defined"),
        (("labels", "define", write(tmp_path / "small", rows[:3])), "stays queued"),
        (("labels", "retire", "label1"), "stays queued"),
        (("undo", "--id", 3, "--yes"), "stays queued"),
        (("erase", "--id", 4, "--yes"), "stays queued"),
        (("erase", "--id", 5), "nothing was changed"),
    ):
        assert message in run(*words, *place, status=1).err
    with rig.run() as daemon:
        daemon.wait_for(lambda: daemon.status()["learned"] == 28, "the queued commands")
    assert len(rig.model().vocabulary) == 3


def test_a_command_with_a_missing_target_is_wrong_use():
    result = cli("labels", "merge", "colour", "--brokers", "127.0.0.1:1")
    assert result.returncode == 2 and "target" in result.stderr
