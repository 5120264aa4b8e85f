"""What holds users' text is for its owner and group."""

import os

import pytest

from stream_learner import Model
from tests.replay.commands import corpus, run, write


@pytest.fixture(params=[0o022, 0o000])
def folder(request, tmp_path):
    before = os.umask(request.param)
    (tmp_path / "made").mkdir()
    yield tmp_path / "made"
    os.umask(before)


def assert_private(folder, count):
    modes = [path.stat().st_mode for path in folder.rglob("*")]
    assert [(bool(mode & 0o040), mode & 0o007) for mode in modes] == [(True, 0)] * count


def test_a_saved_model_and_the_folders_made_for_it(folder):
    Model().save(folder / "models" / "first")
    assert_private(folder, 4)


def test_all_that_a_command_writes(folder, tmp_path):
    outputs = [f"--{name}={folder / name}" for name in ("save", "predictions", "per-label")]
    run("replay", write(tmp_path / "train.jsonl", corpus(60)), *outputs)
    assert_private(folder, 5)
