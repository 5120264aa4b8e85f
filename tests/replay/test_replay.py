"""The command's contract: what it prints and writes, and what it refuses."""

import json
import os
import pty
import subprocess
import sys
import threading
import tracemalloc
from contextlib import suppress

import pytest

from stream_learner import Model
from tests.replay.commands import answers, corpus, read, replay, run, write

FIGURES = {"p_at_1", "p_at_3", "p_at_5", "r_at_5", "fp", "fn", "work"}
COMMAND = [sys.executable, "-m", "stream_learner"]


def test_json_has_the_promised_keys(train, test_file):
    summary = replay(train, "--test", test_file)
    assert (summary["learned"], summary["rejected"]) == (2500, 0)
    assert summary["progressive"].keys() >= FIGURES
    assert summary["test"].keys() == summary["progressive"].keys()
    assert summary["index"]["labels"] == 90
    assert min(summary["index"]["edges"], summary["index"]["features"]) > 90
    assert min(summary["seconds"]["learn"], summary["seconds"]["test"]) > 0
    assert summary["advice"]
    assert summary["states"][0] == {"learned": 0, "state": "warming_up"}
    assert summary["states"][-1]["state"] == summary["state"]


def test_figures_of_a_stream_small_enough_to_work_out(tmp_path):
    stream = [
        {"text": "green", "labels": ["tea"]},  # nothing is known yet
        {"text": "green", "labels": ["tea", "unseen"]},
        {"text": "green"},
    ]
    summary = replay(write(tmp_path / "in.jsonl", stream), "--no-stems")
    assert summary["test"] is None
    assert {key: summary["progressive"][key] for key in FIGURES} == pytest.approx(
        {"p_at_1": 1 / 2, "p_at_3": 1 / 6, "p_at_5": 1 / 10, "r_at_5": 1 / 4}
        | {"fp": 0, "fn": 1, "work": 1 / 2}
    )


def test_replay_learns_as_the_python_model_does(train, tmp_path):
    model = Model()
    model.learn_many(read(train))
    model.save(tmp_path / "model")
    inspected = json.loads(run("inspect", tmp_path / "model", "--json").out)
    assert replay(train)["digest"] == inspected["digest"]


def test_all_figures_change_no_other_result(train, test_file, tmp_path):
    plain = replay(train, "--test", test_file, "--predictions", tmp_path / "a")
    full = replay(train, "--test", test_file, "--predictions", tmp_path / "b", "--all-figures")
    assert plain["digest"] == full["digest"]
    assert read(tmp_path / "a") == read(tmp_path / "b")
    assert full["test"]["r_at_15"] > full["test"]["r_at_5"]
    for side in ("progressive", "test"):
        assert plain[side] == pytest.approx({key: full[side][key] for key in plain[side]})


def test_predictions_are_the_tests_or_else_every_documents(train, test_file, tmp_path):
    out = tmp_path / "out.jsonl"
    for arguments, source in (((), train), (("--test", test_file), test_file)):
        replay(train, *arguments, "--passes", 2, "--predictions", out)
        predictions = read(out)
        assert [each["id"] for each in predictions] == [each["id"] for each in read(source)]
        assert predictions[2]["source"] == {"file": str(source), "line": 3}
    assert predictions[0]["model"] == {"learned": 5000}


def test_saving_and_resuming_equals_never_stopping(train, test_file, model):
    assert replay(test_file, "--resume", model)["digest"] == replay(train, test_file)["digest"]


@pytest.mark.parametrize("threads", [1, 3])
def test_threads_change_nothing(model, tmp_path, threads, monkeypatch):
    source = write(tmp_path / "long.jsonl", corpus(9000, seed=5))
    expected = run("predict", model, source).lines()
    started, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda self: (started.append(self), start(self)))
    arguments = ("--resume", model, "--test", source, "--threads", threads)
    summary = replay(*arguments, "--predictions", tmp_path / "out")
    assert read(tmp_path / "out") == expected
    assert summary["test"]["documents"] == 9000
    assert any(thread.name != "read" for thread in started) == (threads > 1)


def test_memory_does_not_grow_with_the_source(tmp_path, model):
    def peak(repeats):
        source = write(tmp_path / "in.jsonl", corpus(2500) * repeats)
        tracemalloc.start()
        try:
            replay(source, "--resume", model, "--delay", 10, "--predictions", os.devnull)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(24) < 1.3 * peak(8)


def test_bad_lines_are_reported_once_and_the_rest_is_read(tmp_path):
    source = write(tmp_path / "in.jsonl", corpus(20))
    source.write_text(source.read_text() + "{oops\n")
    finished = run("replay", source, "--passes", 3, "--json")
    assert finished.err.count("in.jsonl, line 21") == 1
    assert (finished.lines()[0]["rejected"], finished.lines()[0]["learned"]) == (1, 60)


def test_a_source_without_labels_is_an_error_and_not_a_score_of_zero(train, tmp_path):
    bare = write(tmp_path / "bare.jsonl", [{"text": "w0x0", "queue": ["l0"]}])
    finished = run("replay", bare, status=1)
    assert "--labels-field" in finished.err
    assert not finished.out
    assert "--labels-field" in run("replay", train, "--test", bare, status=1).err
    wanted = run("replay", train, "--test", bare, "--predictions", "-")
    assert answers(wanted.lines())[0][1][0]["label"] == "l0"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "give a SOURCE"),
        ("missing.jsonl", "missing.jsonl"),
        ("in.jsonl --test missing.jsonl", "missing.jsonl"),
        ("in.jsonl --frozen", "--resume"),
        ("in.jsonl --frozen --resume m --passes 2", "--passes"),
        ("in.jsonl --resume nowhere", "nowhere"),
        ("in.jsonl --holdout 0.2 --test in.jsonl", "drop one"),
        ("in.jsonl --holdout 1", "--holdout"),
        ("in.jsonl --passes 0", "--passes"),
        ("in.jsonl --tolerance 5", "--tolerance"),
        ("in.jsonl --grid tolerance=5,6", "--tolerance"),
        ("in.jsonl --grid top-k", "write it like"),
        ("in.jsonl --grid topk=1,2", "top_k"),
        ("in.jsonl --grid learner=hybrid,oak", "oak"),
        ("in.jsonl --predictions ./in.jsonl", "also an input"),
        ("in.jsonl --report a --per-label a", "--report"),
        ("in.jsonl --report no/such/folder.html", "folder that exists"),
        ("in.jsonl --json --predictions -", "standard output"),
        ("- --test -", "standard input"),
    ],
)
def test_wrong_use_is_one_line_and_harms_nothing(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "in.jsonl", corpus(5))
    finished = run("replay", *arguments.split(), status=2)
    assert message in finished.err
    assert finished.err.count("\n") == 1
    assert read(tmp_path / "in.jsonl") == corpus(5)


def test_a_terminal_gets_a_progress_bar_and_a_pipe_can_be_read_twice(train):
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [*COMMAND, "replay", "-", "--passes", "2", "--json"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
    ) as process:
        os.close(terminal)
        process.stdin.write(train.read_bytes())
        process.stdin.close()
        shown = b""
        with suppress(OSError):  # how Linux says that the other end has closed
            while chunk := os.read(screen, 4096):
                shown += chunk
        os.close(screen)
        assert json.loads(process.stdout.read())["learned"] == 5000
    assert b"Pass 2 of 2" in shown
