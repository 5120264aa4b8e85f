"""Each protocol against the plainer runs that define it."""

import csv
import json
import re
import tomllib

import pytest

from stream_learner.replay.grid import expand
from tests.replay.commands import answers, corpus, read, replay, run, write


def test_each_pass_is_followed_by_a_test(train, test_file):
    once, twice = (replay(train, "--test", test_file, "--passes", passes) for passes in (1, 2))
    assert twice["progressive"] == once["progressive"]
    assert [each["test"] for each in twice["passes"]] == [once["test"], twice["test"]]
    assert twice["passes"][1]["train"]["p_at_1"] > twice["progressive"]["p_at_1"]
    assert twice["digest"] == replay(train, train)["digest"]


def test_a_holdout_is_seeded_and_never_learned(train, tmp_path):
    def held_out(*arguments):
        summary = replay(train, "--holdout", 0.2, "--predictions", tmp_path / "out", *arguments)
        return summary, {each["id"] for each in read(tmp_path / "out")}

    summary, ids = held_out()
    assert 430 < len(ids) < 570
    assert held_out("--passes", 2, "--all-figures")[1] == ids != held_out("--holdout-seed", 1)[1]
    learned = write(tmp_path / "a.jsonl", [each for each in read(train) if each["id"] not in ids])
    tested = write(tmp_path / "b.jsonl", [each for each in read(train) if each["id"] in ids])
    by_hand = replay(learned, "--test", tested)
    assert summary["digest"] == by_hand["digest"]
    assert summary["test"] == pytest.approx(by_hand["test"])


def test_delayed_labels_teach_late_and_all_the_same(train, tmp_path):
    late = replay(train, "--delay", 300, "--predictions", tmp_path / "out")
    prompt, predictions = replay(train), read(tmp_path / "out")
    assert late["digest"] == prompt["digest"]
    assert late["progressive"]["documents"] == 2500
    assert late["progressive"]["fn"] > prompt["progressive"]["fn"]
    assert [each["model"]["learned"] for each in predictions] == [0] * 300 + list(range(2200))
    pairs = zip(predictions, read(train), strict=True)
    hits = sum(each["ranking"][0]["label"] in d["labels"] for each, d in pairs if each["ranking"])
    assert late["progressive"]["p_at_1"] == pytest.approx(hits / 2500)


def test_a_frozen_model_only_answers(train, test_file, model):
    frozen, tested = (
        replay(test_file, "--resume", model, "--frozen"),
        replay(train, "--test", test_file),
    )
    assert (frozen["digest"], frozen["learned"]) == (tested["digest"], 2500)
    assert frozen["progressive"] == tested["test"]
    assert replay("--resume", model, "--test", test_file)["test"] == tested["test"]


@pytest.mark.parametrize("label_first", [False, True])
def test_late_labels_equal_labels_on_time(train, tmp_path, label_first):
    messages = []
    for each in read(train):
        pair = [
            {"id": each["id"], "text": each["text"]},
            {"id": each["id"], "labels": each["labels"]},
        ]
        messages += pair[::-1] if label_first else pair
    source = write(tmp_path / "late.jsonl", [*messages, {"id": "orphan", "labels": ["l0"]}])
    late = replay(source, "--join-window", 10, "--predictions", tmp_path / "late")
    prompt = replay(train, "--predictions", tmp_path / "prompt")
    assert (late["digest"], late["rejected"]) == (prompt["digest"], 1)
    assert answers(read(tmp_path / "late")) == answers(read(tmp_path / "prompt"))
    for key in ("documents", "p_at_1", "p_at_5", "micro_f1"):
        assert late["progressive"][key] == pytest.approx(prompt["progressive"][key])


def test_a_late_label_scores_the_answer_that_was_served(tmp_path):
    stream = [
        {"id": "a", "text": "green"},
        {"id": "b", "text": "green", "labels": ["tea"]},
        {"id": "a", "labels": ["tea"]},  # by now the model would get it right
    ]
    source = write(tmp_path / "in.jsonl", stream)
    summary = replay(source, "--join-window", 10, "--all-figures")
    assert (summary["learned"], summary["progressive"]["p_at_1"]) == (2, 0)
    without = run("replay", source, "--json")
    assert "--join-window" in without.err
    assert (without.lines()[0]["learned"], without.lines()[0]["rejected"]) == (1, 1)


def test_partial_feedback_teaches_but_is_not_scored(tmp_path):
    stream = [{"text": "green", "accept": ["tea"], "reject": ["bus"]}] * 3
    summary = replay(write(tmp_path / "in.jsonl", [*stream, {"text": "green", "labels": ["tea"]}]))
    assert summary["learned"] == 4
    assert (summary["progressive"]["documents"], summary["progressive"]["p_at_1"]) == (1, 1)


def test_control_commands_act_at_their_place(tmp_path):
    source = write(tmp_path / "in.jsonl", [{"text": "green", "labels": ["tea"]}] * 6)
    control = [
        {"action": "rename", "label": "tea", "target": "chai"},
        {"after": 4, "action": "unblock", "label": "tea"},
        {"after": 2, "action": "block", "label": "tea"},
        {"after": 3, "action": "retire", "label": "unknown"},
        {"after": 3, "max_memory": "64MiB"},
    ]
    summary = replay(
        *(source, "--control", write(tmp_path / "control.jsonl", control)),
        *("--predictions", tmp_path / "out", "--save", tmp_path / "model"),
    )
    assert [len(each["ranking"]) for each in read(tmp_path / "out")] == [0, 1, 0, 0, 1, 1]
    assert (summary["rejected"], summary["settings"]["max_memory"]) == (1, 64 * 2**20)
    assert run("predict", tmp_path / "model", source).lines()[0]["ranking"][0]["label"] == "chai"


@pytest.mark.parametrize("after", [0, 1, 20, 40])
def test_figures_for_a_label_count_it_once_and_under_its_last_name(tmp_path, after):
    documents = [{"text": f"green tea n{number}", "labels": ["a", "a"]} for number in range(40)]
    source = write(tmp_path / "in.jsonl", documents)
    rename = [{"after": after, "action": "rename", "label": "a", "target": "b"}]
    control = ("--control", write(tmp_path / "control.jsonl", rename))
    for test in ((), ("--test", source)):
        summary = replay(source, *control, *test, "--per-label", tmp_path / "labels.csv")
        (row,) = csv.DictReader((tmp_path / "labels.csv").read_text("utf-8-sig").splitlines())
        figures = summary["test" if test else "progressive"]
        assert row["label"] == ("b" if after else "a")
        assert float(row["recall"]) == pytest.approx(figures["micro_recall"], abs=1e-3)
        assert float(row["f1"]) == pytest.approx(figures["micro_f1"], abs=1e-3)
    assert figures["psp_at_1"] == figures["macro_f1"] == 1


def test_a_data_record_is_never_a_command(tmp_path):
    stream = [{"text": "green", "labels": ["tea"]}, {"action": "retire", "label": "tea"}]
    assert replay(write(tmp_path / "in.jsonl", stream))["index"]["labels"] == 1


@pytest.mark.parametrize("line", ["{", "[]", '{"action": "burn"}', '{"max_memory": "lots"}'])
def test_a_bad_control_file_is_refused_before_learning(train, tmp_path, line):
    (tmp_path / "control").write_text(f"\n{line}\n")
    assert "line 2" in run("replay", train, "--control", tmp_path / "control", status=2).err


def test_a_grid_gives_each_learner_only_its_own_settings():
    variants = expand(["learner=hybrid,recall", "tolerance=5,50,5"], {"top_k": 3})
    assert [varied for varied, _ in variants] == [
        {"learner": "hybrid"},
        {"learner": "recall", "tolerance": "5"},
        {"learner": "recall", "tolerance": "50"},
    ]
    assert all(values["top_k"] == 3 for _, values in variants)


def test_a_grid_ranks_its_runs_and_keeps_the_winner(tmp_path):
    documents = [{"body": each["text"], "labels": each["labels"]} for each in corpus(800)]
    source, config = write(tmp_path / "in.jsonl", documents), tmp_path / "best.toml"
    summary = replay(
        *(source, "--text-field", "body", "--grid", "threshold=0.99,0.4,0.01", "--jobs", 2),
        *("--threshold", 0.9, "--write-config", config, "--save", tmp_path / "model"),
    )
    scores = [each["progressive"]["micro_f1"] for each in summary["grid"]]
    assert scores == sorted(set(scores), reverse=True) and summary["ranked_by"] == "micro_f1"
    assert [each["varied"] for each in summary["grid"] if each["present"]] == [{"threshold": 0.9}]
    assert tomllib.loads(config.read_text())["threshold"] == 0.4
    assert tomllib.loads(config.read_text())["text_field"] == ["body"]
    assert replay(source, "--config", config)["progressive"] == summary["progressive"]
    saved = json.loads(run("inspect", tmp_path / "model", "--json").out)
    assert (saved["digest"], saved["settings"]) == (summary["digest"], summary["settings"])


@pytest.mark.parametrize(
    "more", [["threshold=0.41,0.39"], ["top_k=1,3"], ["threshold=0.9,0.2", "--rank-by", "p_at_1"]]
)
def test_a_lead_within_the_noise_keeps_the_present_settings(train, tmp_path, more):
    config = tmp_path / "best.toml"
    words = ["--threshold", 0.4, "--write-config", config, "--jobs", 1, "--grid", *more]
    assert "Keep the present settings" in run("replay", train, *words).out
    written = tomllib.loads(config.read_text())
    assert (written["threshold"], written["top_k"]) == (0.4, 5)


def test_the_present_settings_of_a_saved_model_are_its_own(train, test_file, tmp_path):
    replay(train, "--threshold", 0.3, "--save", tmp_path / "model")
    words = ["--resume", tmp_path / "model", "--test", test_file, "--jobs", 1, "--grid"]
    for axis, rows in [("threshold=0.5,0.9", 3), ("threshold=0.3,0.9", 2)]:
        grid = replay(*words, axis)["grid"]
        assert [each["settings"]["threshold"] for each in grid if each["present"]] == [0.3]
        assert len(grid) == rows


def test_a_grid_calls_a_setting_with_no_value_unset(tmp_path):
    source = write(tmp_path / "in.jsonl", corpus(100))
    said = run("replay", source, "--grid", "single-label=true,false", "--jobs", 1).out
    assert "single_label=unset" in said and "=None" not in said


def test_a_failure_inside_a_grid_reaches_the_user(tmp_path):
    source = write(tmp_path / "in.jsonl", [{"text": "green"}])
    assert "--labels-field" in run("replay", source, "--grid", "top-k=1,2", status=1).err


def test_the_summary_tells_of_input_that_was_mostly_rejected_or_passed_over(tmp_path):
    stream = [{"text": "green", "labels": ["tea"]}, *[{"text": "x", "labels": [[]]}] * 2]
    source = write(tmp_path / "in.jsonl", stream)
    assert replay(source)["state"] == "rejecting"
    summary = replay(source, "--where", "text == 'green'")
    assert (summary["state"], summary["passed_over"]) == ("warming_up", 2)


def test_a_fixed_threshold_is_advised_only_where_it_beats_what_was_predicted(train, test_file):
    words = ["replay", train, "--test", test_file, "--all-figures"]
    advised = re.search(r"Try --threshold (0\.\d+)", run(*words, "--threshold", 0.95).out)[1]
    assert "Try --threshold" not in run(*words, "--threshold", advised).out
    grid = run(*words, "--grid", "threshold=0.95,0.02", "--jobs", 1).out
    assert "Keep the present settings, threshold=auto" in grid


def test_predict_can_let_a_model_with_a_threshold_choose(train, test_file, tmp_path):
    replay(train, "--threshold", 1, "--save", model := tmp_path / "model")
    answers = run("predict", model, test_file, "--threshold", "auto", "--single-label").lines()
    assert {len(each["predicted"]) for each in answers if each["ranking"]} == {1}
