"""Follows docs/tuning.md from its first command to its last."""

import re
import tomllib

import orjson
import pytest

from stream_learner.snapshots import load_model
from tests.support.examples import topical

pytestmark = [pytest.mark.broker, pytest.mark.tools]

POSTS = [{"id": d.id, "text": d.text, "labels": d.labels} for d in topical(900) if d.labels]


def test_settings_are_chosen_tried_promoted_and_taken_back_with_no_example_lost(follow, kafka):
    guide = follow("tuning.md", "tagger", "docs", "tags", "trial")
    docs, tags = kafka.topic(guide.names["docs"]), kafka.topic(guide.names["tags"])
    (guide.folder / "posts.jsonl").write_bytes(b"\n".join(map(orjson.dumps, POSTS[:500])))

    def learned(daemon, count):
        daemon.wait_for(lambda: daemon.status()["learned"] == count, f"learning {count}")

    def preset():
        return load_model(str(guide.folder / "state"))[0].header["settings"]["preset"]

    guide.run("Start from a running learner")
    learned(guide.daemons[0], 500)
    guide.run("Compare settings offline")
    best = tomllib.loads((guide.folder / "best.toml").read_text())
    assert best["row_size"] == {"fast": 24, "balanced": 48, "accurate": 192}[best["preset"]]
    guide.run("Let the winner learn beside production")
    learner, shadow = guide.daemons
    learned(shadow, 500)
    assert len(re.findall(r'"p_at_1": 0\.\d', guide.run("Compare the two"))) == 2

    assert shadow.stop() == 0
    kafka.produce(docs, POSTS[500:600])  # the shadow misses these
    learned(learner, 600)
    assert learner.stop() == 0
    guide.run("Promote it")
    kafka.produce(docs, POSTS[600:700])  # and the old model these
    learned(guide.daemons[-1], 700)
    assert guide.daemons[-1].stop() == 0 and preset() == best["preset"]

    guide.run("Go back")
    learned(guide.daemons[-1], 700)
    assert guide.daemons[-1].stop() == 0 and preset() == "balanced"
    assert [answer["id"] for answer in kafka.read(tags)] == [post["id"] for post in POSTS[:700]]
