"""The default memory ceiling, and the one that a stored model goes on with."""

import pickle
from types import SimpleNamespace

import pytest

from stream_learner import Model
from stream_learner.errors import UsageError
from stream_learner.model.engine import Engine
from stream_learner.settings import container
from stream_learner.snapshots import load_model
from tests.replay.commands import corpus, replay, run, write

MIB, GIB = 2**20, 2**30
UNLIMITED = 2**63 - 4096  # as version 1 says it
UNIT = "system.slice/tagger.service"


@pytest.fixture
def machine(monkeypatch, tmp_path_factory):
    """Stands in for /proc and /sys, on a machine of 10 GiB."""

    def make(groups, files):
        root = tmp_path_factory.mktemp("machine")
        for name, text in (files | ({"own": groups} if groups else {})).items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(f"{text}\n")
        monkeypatch.setattr(container, "OWN_GROUPS", root / "own")
        monkeypatch.setattr(container, "GROUPS", root)
        monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=10 * GIB))

    return make


@pytest.mark.parametrize(
    ("groups", "files", "ceiling"),
    [
        (None, {}, 6 * GIB),
        ("0::/", {"memory.max": "max"}, 6 * GIB),
        ("0::/", {"memory.max": 5 * GIB}, 3 * GIB),
        ("0::/", {"memory.max": 50 * GIB}, 6 * GIB),
        ("0::/", {"memory.max": GIB}, 512 * MIB),
        (f"0::/{UNIT}", {f"{UNIT}/memory.max": 5 * GIB}, 3 * GIB),
        (f"0::/{UNIT}", {f"{UNIT}/memory.high": 5 * GIB}, 3 * GIB),
        (
            f"0::/{UNIT}",
            {f"{UNIT}/memory.max": 8 * GIB, "system.slice/memory.max": 5 * GIB},
            3 * GIB,
        ),
        ("0::/user.slice", {f"{UNIT}/memory.max": GIB}, 6 * GIB),
        (f"5:cpu:/\n4:memory:/{UNIT}", {f"memory/{UNIT}/memory.limit_in_bytes": 5 * GIB}, 3 * GIB),
        ("4:memory:/docker/abc", {"memory/memory.limit_in_bytes": 5 * GIB}, 3 * GIB),
        ("4:memory:/", {"memory/memory.limit_in_bytes": UNLIMITED}, 6 * GIB),
    ],
)
def test_the_default_follows_the_tightest_limit(machine, groups, files, ceiling):
    machine(groups, files)
    assert container.default_max_memory() == ceiling


def stored(folder):
    return Engine.restore(load_model(folder)[0])


def wordy(folder, **settings):
    model = Model(**settings)
    model.learn_many({"text": f"a{n} b{n} c{n} d{n}", "labels": [f"l{n % 9}"]} for n in range(2000))
    model.save(folder)
    return stored(folder)


@pytest.mark.parametrize(
    ("had", "gets"), [(None, 3 * GIB), (64 * GIB, 3 * GIB), (4 * GIB, 4 * GIB), (GIB, GIB)]
)
def test_a_stored_model_keeps_its_ceiling_only_if_that_holds_here(machine, tmp_path, had, gets):
    before = wordy(tmp_path / "old", max_memory=had)
    machine("0::/", {"memory.max": 5 * GIB})
    Model.load(tmp_path / "old").save(tmp_path / "loaded")
    pickle.loads(pickle.dumps(Model(max_memory=had))).save(tmp_path / "unpickled")
    assert stored(tmp_path / "loaded").digest() == before.digest()
    more = write(tmp_path / "more.jsonl", corpus(20))
    replay(more, "--resume", tmp_path / "old", "--save", tmp_path / "replayed")
    for name in ("loaded", "unpickled", "replayed"):
        assert stored(tmp_path / name).settings.max_memory == gets


def test_a_new_model_has_the_default(machine, tmp_path):
    machine("0::/", {"memory.max": 5 * GIB})
    assert wordy(tmp_path).settings.max_memory == 3 * GIB


def test_the_default_evicts_nothing_of_a_stored_model(machine, monkeypatch, tmp_path):
    before = wordy(tmp_path / "old", max_memory=None)
    machine("0::/", {"memory.max": MIB})
    monkeypatch.setattr(container, "LEAST_DEFAULT", MIB)
    Model.load(tmp_path / "old").save(tmp_path / "new")
    after = stored(tmp_path / "new")
    assert after.sizes()[:3] == before.sizes()[:3]
    assert after.settings.max_memory < 2 * before.sizes().memory_bytes


def test_a_large_loss_must_be_asked_for(tmp_path):
    before = wordy(old := tmp_path / "old").sizes()
    with pytest.raises(UsageError, match=r"would evict .* accept_data_loss=True"):
        Model.load(old, max_memory="1MiB")
    words = [write(tmp_path / "more.jsonl", corpus(20)), "--resume", old, "--max-memory=1MiB"]
    assert "--accept-data-loss" in run("replay", *words, "--save", old, status=2).err
    assert stored(old).sizes() == before

    Model.load(old, max_memory=before.memory_bytes + 1).save(tmp_path / "fits")
    assert stored(tmp_path / "fits").sizes().features == before.features
    assert replay(*words, "--accept-data-loss")["index"]["features"] < before.features / 2
    Model.load(old, max_memory="1MiB", accept_data_loss=True).save(old)
    assert stored(old).sizes().features < before.features / 2
