"""A copy of the product, used only as its users can: by its commands and its files."""

import io
import os
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path

import orjson

from tests.support.daemon import PATIENCE, ROOT

COMMITS = {1: "0495a79", 2: "7f11571"}


@dataclass(frozen=True)
class Release:
    root: Path

    @property
    def daemon(self):
        """The arguments that make a `Daemon` run this copy."""
        return {"launcher": ("-P", "-m", "stream_learner"), "env": {"PYTHONPATH": str(self.root)}}

    def python(self, *words, check=True):
        done = subprocess.run(
            [sys.executable, "-P", *map(str, words)],
            env={**os.environ, **self.daemon["env"]},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert not (check and done.returncode), done.stderr
        return done

    def run(self, *words, check=True):
        return self.python("-m", "stream_learner", *words, check=check)

    def json(self, *words):
        """What the command prints, an object for each line."""
        return [orjson.loads(line) for line in self.run(*words).stdout.splitlines()]


PRESENT = Release(ROOT)


def stored_by(number):
    """The folder of the files that this release made."""
    return Path(__file__).parent / str(number)


def install(number, folder):
    commit = COMMITS[number]
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
    assert not archive.returncode, (
        f"needs commit {commit}; in a shallow clone, git fetch --unshallow"
    )
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return Release(folder)


def read_lines(path):
    return [orjson.loads(line) for line in path.read_bytes().splitlines()]


def write_lines(path, values):
    path.write_bytes(b"".join(orjson.dumps(value) + b"\n" for value in values))
    return path
