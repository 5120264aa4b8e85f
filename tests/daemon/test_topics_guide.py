"""The opening of docs/topics.md, followed as it is printed."""

import json

import pytest

pytestmark = pytest.mark.broker


def test_tickets_are_enriched_with_what_their_corrections_taught(follow, kafka):
    guide = follow("topics.md", "tagger", "tickets", "corrections", "tags")
    output = kafka.topic(guide.names["tags"])
    printed = guide.run("Try it")
    events = kafka.read(output, 2)
    assert [json.loads(line) for line in printed.splitlines() if line.startswith("{")] == events
    prediction = events[1].pop("prediction")
    assert events[1] == json.loads((guide.folder / "later.jsonl").read_text())
    assert (prediction["id"], prediction["predicted"]) == (2, ["billing"])
    assert [each["label"] for each in prediction["ranking"]] == ["billing"]
