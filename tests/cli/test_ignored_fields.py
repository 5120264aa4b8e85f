"""A field that would be ignored is refused by every command that reads records."""

import pytest

from stream_learner import Model, UsageError
from tests.daemon.conftest import rig  # noqa: F401
from tests.replay.commands import corpus, run, write


@pytest.mark.parametrize("flag", ["--category-field", "--number-field", "--weight-field"])
def test_other_learners_refuse_metadata(tmp_path, flag):
    file, refusal = write(tmp_path / "train.jsonl", corpus(5)), f"{flag} is only for the default"
    Model(learner="margin").save(model := tmp_path / "model")
    assert refusal in run("replay", file, "--learner=margin", flag, "x", status=2).err
    assert refusal in run("replay", file, "--resume", model, flag, "x", status=2).err
    assert refusal in run("predict", model, file, flag, "x", status=2).err
    setting = {flag[2:].replace("-", "_"): "x"}
    with pytest.raises(UsageError, match=refusal):
        Model(learner="margin", **setting)
    with pytest.raises(UsageError, match=refusal):
        Model.load(model, **setting)


@pytest.mark.broker
def test_the_daemon_refuses_metadata_and_a_field_that_never_matches(rig):  # noqa: F811
    refused = rig.spawn(learner="margin", category_field="lang")
    assert refused.wait_exit() == 2 and "--category-field is only for the default" in refused.log

    rig.send(corpus(150))
    refusal = f"{rig.input}: --category-field 'lang' matches none of the first"
    daemon = rig.spawn(category_field="lang")
    assert daemon.wait_exit() == 1 and refusal in daemon.log and rig.answers() == []
    with rig.run(category_field="lang", as_is="fields"):
        rig.answers(150)
    source = f"kafka://{rig.kafka.address}/{rig.input}"
    assert refusal in run("replay", source, "--category-field", "lang", status=1).err
    assert refusal in run("predict", rig.state, source, "--category-field", "lang", status=1).err
