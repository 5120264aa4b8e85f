"""With no --max-memory, new words without end stay within the control group's limit."""

import re
import sys
from pathlib import Path

import pytest

pytestmark = [
    pytest.mark.broker,
    pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak from /proc"),
]

LIMIT = 640 * 2**20
LAUNCHER = """
from pathlib import Path
from stream_learner.cli.main import main
from stream_learner.settings import container
container.GROUPS = Path({folder!r})
container.OWN_GROUPS = container.GROUPS / "own"
main()
"""


def under_limit(folder, limit):
    """A launcher for which a folder stands in for the control groups of a systemd service."""
    (folder / "system.slice").mkdir()
    (folder / "system.slice/memory.max").write_text(f"{limit}\n")
    (folder / "own").write_text("0::/system.slice/tagger.service\n")
    return "-c", LAUNCHER.format(folder=str(folder))


def flood(count):
    for n in range(count):
        yield {"text": " ".join(f"{n:x}w{i}" for i in range(40)), "labels": [f"label{n % 50}"]}


def peak_bytes(daemon):
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024


def test_a_flood_of_new_words_stays_within_the_limit(rig, tmp_path):
    count = 80_000
    with rig.run():  # the kernels are compiled here, as an image has them
        pass
    rig.send(flood(count))
    learner = rig.spawn(launcher=under_limit(tmp_path, LIMIT), snapshot_documents=20_000)
    learner.wait_for(lambda: learner.metric("learned_documents_total") == count, "learning")
    assert learner.metric("evictions_total") > 10
    assert peak_bytes(learner) < LIMIT
