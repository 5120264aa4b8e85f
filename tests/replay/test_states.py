"""What `replay` says of bursts, repeats, one-sided feedback and automation."""

from tests.learners.subjects import subjects
from tests.replay.commands import corpus, read, replay, run, write


def test_a_burst_within_one_block_is_shown_with_its_label(tmp_path):
    documents = corpus(8000)
    for each in documents[4300:4600]:
        each["labels"] = ["<b>spam\x1b"]
    file = write(tmp_path / "train.jsonl", documents)
    summary = replay(file)
    (burst,) = [each for each in summary["states"] if each["state"] == "burst"]
    assert burst["label"] == "<b>spam\x1b" and 4300 < burst["learned"] < 4800
    assert summary["state"] != "burst"
    printed = " ".join(run("replay", file, "--report", tmp_path / "report.html").out.split())
    assert "Earlier burst" in printed and r"'<b>spam\x1b'" in printed and burst["advice"] in printed
    page = (tmp_path / "report.html").read_text()
    assert "Earlier burst" in page and "&lt;b&gt;spam" in page and "<b>spam" not in page


def test_a_burst_does_not_hide_thrashing(tmp_path):
    documents = [{"text": each.text, "labels": each.labels} for each in subjects(6200, 1000)]
    for each in documents[6000:]:
        each["labels"] = ["spam"]
    file = write(tmp_path / "train.jsonl", documents)
    summary = replay(file, "--row-size", 4, "--save", tmp_path / "model")
    assert (summary["state"], summary["conditions"]["thrashing"]) == ("burst", True)
    for printed in (run("replay", file, "--row-size", 4), run("inspect", tmp_path / "model")):
        assert "Thrashing. " in printed.out and "Burst. " in printed.out
        assert "It has passed" not in printed.out


def test_repeats_are_counted_and_not_scored(tmp_path):
    documents = [each | {"text": f"{each['text']} n{n}"} for n, each in enumerate(corpus(2500))]
    file = write(tmp_path / "train.jsonl", documents)
    once, twice = replay(file, "--save", tmp_path / "model"), replay(file, file)
    assert twice["progressive"] == once["progressive"] and "repeats" not in once
    assert (twice["learned"], twice["repeats"], twice["state"]) == (5000, 2500, "repeats")
    printed = run("replay", file, "--resume", tmp_path / "model").out
    assert "no new document" in printed and "2,500 examples had been learned before" in printed


def test_one_sided_feedback_gets_its_advice_even_with_no_figures(tmp_path):
    accepts = [{"text": each["text"], "accept": each["labels"]} for each in corpus(2500)]
    file = write(tmp_path / "train.jsonl", [each for each in accepts if each["accept"]])
    assert "One sided. Noticed after" in run("replay", file).out


def test_automation_has_its_figures_and_its_chart(tmp_path, train, test_file):
    answers, report = tmp_path / "answers.jsonl", tmp_path / "report.html"
    words = ["--target-precision", 0.9, "--audit-share", 0.2, "--predictions", answers]
    summary = replay(train, "--test", test_file, *words, "--report", report)
    pairs = zip(read(answers), read(test_file), strict=True)
    auto = [(answer, true["labels"]) for answer, true in pairs if answer["decision"] == "auto"]
    right = [label in true for answer, true in auto for label in answer["predicted"]]
    assert summary["test"]["automated"] == len(auto) / 600
    assert summary["test"]["auto_precision"] == sum(right) / len(right)
    best = [each["ranking"][0]["score"] for each in read(answers) if each["ranking"]]
    for row in summary["thresholds"]:
        assert row["automated"] == sum(score >= row["threshold"] for score in best) / 600
    assert "Precision against share automated" in report.read_text()


def test_labels_of_less_weight_stay_out_of_the_precision_that_is_reported(tmp_path, train):
    sure = corpus(600)
    weak = [{"text": f"{each['text']} so", "labels": ["wrong"], "w": 0.2} for each in sure]

    def figures(documents):
        file = write(tmp_path / "weighed.jsonl", documents)
        words = ["--target-precision", 0.9, "--weight-field", "w", "--as-is", "fields"]
        report = ["--report", tmp_path / "report.html"]
        return replay(train, "--test", file, *words, *report)["test"]

    assert figures(sure + weak)["auto_precision"] == figures(sure)["auto_precision"] > 0.8
    assert figures(weak)["automated"] and "auto_precision" not in figures(weak)


def test_the_verdict_says_why_labels_of_less_weight_automate_nothing(tmp_path):
    file = write(tmp_path / "weak.jsonl", [each | {"w": 0.5} for each in corpus(600)])
    said = " ".join(
        run("replay", file, "--target-precision", 0.9, "--weight-field", "w").out.split()
    )
    assert "0% of the answers are automated" in said and "Only those of weight 1 count" in said
