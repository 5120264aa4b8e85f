"""Makes a release's folder, with that release itself: `python -m tests.releases.make 2 BROKERS`.

The files stand for what users have stored. Add to them, and never make one again.
"""

import re
import shutil
import sys
import tempfile
from pathlib import Path

from tests.releases import contents, texts
from tests.releases.release import install, stored_by, write_lines
from tests.support.daemon import flags
from tests.support.deployment import Deployment
from tests.support.kafka_topics import Kafka

COMMANDS = [
    {"action": "merge", "label": "colour", "target": "color"},
    {"action": "rename", "label": "code", "target": "software"},
    {"action": "retire", "label": "misc"},
    {"action": "block", "label": "poetry"},
]
#: The first release that could store each model, and its settings.
MODELS = {
    "hybrid": (1, {}),
    "hybrid-ceiling": (1, {"max_memory": "256KiB"}),  # and `COMMANDS`
    "margin": (1, {"learner": "margin"}),
    "recall": (1, {"learner": "recall"}),
    "wsabie": (1, {"learner": "wsabie", "dimensions": 16}),
    "hybrid-threshold": (2, {"threshold": 0.3, "preset": "fast"}),
    "hybrid-precision": (2, {"target_precision": 0.8, "audit_share": 0.1, "word_pairs": False}),
    "hybrid-vocabulary": (2, {"with_ancestors": True, "word_pairs": False}),  # and metadata
    "hybrid-burst": (2, {"preset": "fast"}),
}
JOURNALS = ("journal-hybrid", "journal-recall")


def models_of(number):
    return [name for name, (since, _) in MODELS.items() if since <= number]


def make_model(release, scratch, folder):
    """The model, its predictions, and its predictions once it has learned `later.jsonl` too."""
    settings = MODELS[folder.name][1] | contents.fields_of(folder)
    documents = list(texts.documents(150, seed=1))
    if folder.name == "hybrid-ceiling":
        commands = [{"after": 100, **command} for command in COMMANDS]
        settings["control"] = write_lines(scratch / "commands.jsonl", commands)
    elif folder.name == "hybrid-vocabulary":
        settings["vocabulary"] = write_lines(scratch / "vocabulary.jsonl", texts.VOCABULARY)
        documents = list(texts.documents(1000, seed=1))
        for each in documents[1::2]:  # so that vectors and metadata are needed
            each["text"] = "the " + each["text"].split()[-1]
    elif folder.name == "hybrid-precision":
        documents = list(texts.documents(400, seed=1))
    elif folder.name == "hybrid-burst":
        tea = [each for each in texts.documents(1500, seed=7) if each["labels"] == ["tea"]]
        documents = [*texts.documents(600, seed=1), *tea]
    source = write_lines(scratch / "source.jsonl", contents.as_taught(folder, documents))
    model, later = folder / "model", scratch / "later"
    release.run("replay", source, *flags(**settings), "--save", model)
    release.run("replay", folder.parent / "later.jsonl", "--resume", model, "--save", later)
    write_lines(folder / "inspect.json", release.json("inspect", model, "--json"))
    for name, each in (("predictions.jsonl", model), ("predictions-later.jsonl", later)):
        write_lines(folder / name, _predictions(release, each, folder))


def note_contents(release, scratch, model, folder):
    exam = contents.as_taught(folder, texts.exam())
    source = write_lines(scratch / "exam.jsonl", map(texts.question, exam))
    answers = release.json("predict", model, source, *flags(**contents.fields_of(folder)))
    edges = contents.edges(lambda *words: release.json("inspect", model, "--json", *words)[0])
    write_lines(folder / "contents.json", [{"p_at_1": contents.p_at_1(answers), "labels": edges}])


def make_journal(release, scratch, kafka, folder):
    """Two runs of a learner, the first ended by SIGKILL; a snapshot from between them; and the
    predictions of the final model. Release 1's has no empty labels and no undo."""
    folder.mkdir()
    first, second = list(texts.documents(40, seed=4)), list(texts.documents(40, seed=5))
    partial = [
        {"id": "p1", "text": "oolong kettle hose", "accept": ["tea"], "reject": ["garden"]},
        {"id": "p2", "text": "rye crust"},
        {"id": "p2", "reject": ["travel"]},
    ]
    empty = [{"id": f"e{n}", "text": f"out of office {n}", "labels": []} for n in range(3)]
    wrong = [{"id": f"w{n}", "text": f"rye loaf {n}", "labels": ["spam"]} for n in range(4)]
    common = {"learner": folder.name.removeprefix("journal-"), "join_window": 100}
    with Deployment(kafka, scratch, partitions=1, **release.daemon) as site:
        where = flags(brokers=kafka.address, name=site.name)
        # The labels of first[30:35] come after the takeover, and those of second[:5] before it.
        labels = map(texts.late_label, first[35:] + second[:5])
        questions = map(texts.question, first[30:])
        kafka.produce(site.documents, [*first[:30], *questions, *labels, *partial])
        learner = site.learner(**common, snapshot_interval=1).wait_ready()
        learner.wait_for(lambda: _saved(release, site, 37), "a snapshot")
        learner.kill()
        shutil.copytree(scratch / "store" / site.store.names()[0], folder / "snapshot")

        learner = site.learner(**common, top_k=3).wait_ready()
        for command in COMMANDS[common["learner"] == "recall" :]:  # which cannot merge
            release.run("labels", *command.values(), *where)
        if common["learner"] == "hybrid":
            vocabulary = write_lines(scratch / "vocabulary.jsonl", texts.VOCABULARY)
            release.run("labels", "define", vocabulary, *where)
        rest = [*map(texts.late_label, first[30:35]), *map(texts.question, second[:5])]
        kafka.produce(site.documents, [*rest, *empty, *wrong, *second[5:35]])
        learner.wait_for(lambda: learner.status()["learned"] == 84, "learning")
        release.run("undo", "--label", "spam", "--yes", *where)
        kafka.produce(site.documents, second[35:])
        learner.wait_for(lambda: learner.status()["learned"] == 85, "learning")
        assert learner.stop() == 0
        messages = [record.value().decode() for record in kafka.scan(site.journal)]
        write_lines(folder / "messages.jsonl", messages)
        model = site.store.location
        write_lines(folder / "predictions.jsonl", _predictions(release, model, folder))
        note_contents(release, scratch, model, folder)


def documented(release):
    """The names in the release's manual. Each line is `kind: what`."""
    docs, commands = release.root / "docs", []
    for line in (docs / "settings.md").read_text().splitlines():
        if line.startswith(("For ", "## Options of")):
            commands = re.findall(r"`(\w+)`", line)
        elif commands and (row := re.match(r"\| `(--.*?)`( †)?", line)):
            names = re.findall(r"--[\w-]+", row[1])
            yield from (f"flag: {command} {name}" for command in commands for name in names)
            if not row[2]:
                yield f"setting: {names[0][2:].replace('-', '_')}"
    yield from (f"metric: {each}" for each in metrics(docs))
    about_model = (docs / "python.md").read_text().partition("\n## ")[0]
    for cell in re.findall(r"^\| (`.*?) \|", about_model, re.MULTILINE):
        for name in re.findall(r"`([\w.]+)", cell):
            yield f"python: {name if name[0].isupper() else f'Model.{name}'}"
    yield from ("python: SklearnClassifier", "python: RiverClassifier")


def metrics(docs):
    page = (docs / "metrics.md").read_text()
    for name, labels, kind in re.findall(r"^\| `(\w+)(?:\{(.*?)\})?` \| (\w+) ", page, re.M):
        yield f"{name} is a {kind}"
        yield from (f"{name} has {label}" for label in labels.split(", ") if label)


def _predictions(release, model, folder):
    for prediction in release.json("predict", model, folder.parent / "questions.jsonl"):
        del prediction["source"]
        yield prediction


def _saved(release, site, learned):
    return f'"learned":{learned},' in (
        release.run("inspect", site.store.location, "--json", check=False).stdout
    )


def main(number, brokers):
    with tempfile.TemporaryDirectory() as temporary:
        release = install(number, Path(temporary, "release"))

        def missing(*names):
            for path in (stored_by(number) / name for name in names):
                if not path.exists():
                    path.parent.mkdir(parents=True, exist_ok=True)
                    yield path, Path(tempfile.mkdtemp(dir=temporary))

        for path, _ in missing("questions.jsonl"):
            write_lines(path, map(texts.question, texts.documents(20, seed=2)))
        for path, _ in missing("later.jsonl"):
            write_lines(path, texts.documents(40, seed=3))
        for path, _ in missing("documented.txt") if number > 1 else ():
            path.write_text("".join(f"{line}\n" for line in sorted(set(documented(release)))))
        for path, scratch in missing(*models_of(number)):
            make_model(release, scratch, path)
        for path, scratch in missing(*(f"{name}/contents.json" for name in models_of(number))):
            note_contents(release, scratch, path.parent / "model", path.parent)
        for path, scratch in missing(*JOURNALS):
            make_journal(release, scratch, Kafka(brokers), path)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
